"""The true plant's paths that are more than one lag: two lags, or a lag and an integrator.

They are exact for an input that is held between samples. Their states are the outputs of the two stages, so the
time constants may change during a run without a jump.
"""

from typing import Any, NamedTuple

import numpy as np

from drumloop.arrays import Floats, Records
from drumloop.engine import State, block, kernel
from drumloop.models.dynamics import delayed, pole, ring_size, ring_slot, sample_lag
from drumloop.models.path import LEAST_SPLIT


class Stages(State):
    """One sample's step. The inner stage is the faster lag, and the outer one the slower lag or the integrator."""

    inner_pole: float
    inner_lag: float
    pole: float
    lag: float
    intake: float  # what the outer stage takes of the input
    coupling: float  # how much of the inner stage's lead over it the outer stage loses


class Outputs(State):
    inner: float
    outer: float


@block
class TwoStages(NamedTuple):
    steps: Records[Stages]  # one for all samples, or one for each
    pipe: Floats
    state: Records[Outputs]

    def pass_on(self, k: int, drive: float) -> float:
        """Hold `drive` from sample k to the next, and give the output there."""
        step, state = self.steps[min(k, len(self.steps) - 1)], self.state[0]
        self.pipe[ring_slot(self.pipe, k)] = drive
        arriving, entering = delayed(self.pipe, k, step.lag), delayed(self.pipe, k, step.inner_lag)
        at_outer_pace = arriving + step.pole * (state.inner - arriving)
        state.inner = entering + step.inner_pole * (state.inner - entering)
        state.outer = step.pole * state.outer + step.intake * arriving + step.coupling * (at_outer_pace - state.inner)
        return state.outer


def two_stages(
    lags: tuple[Any, Any], delay: Any, integrating: bool, step: float, drive: float, output: float
) -> TwoStages:
    """From rest at this drive and output. The lags and the delay are each a number, or one per sample."""
    if integrating:
        fast = coupling = lags[0]
        outer = {"pole": 1.0, "lag": np.divide(delay, step), "intake": step}
    else:
        fast, slow = np.minimum(*lags), np.maximum(*lags)
        widening = np.maximum(LEAST_SPLIT * slow - (slow - fast), 0.0) / 2
        fast, slow = fast - widening, slow + widening
        coupling, keep = fast / np.where(slow > 0, slow - fast, 1.0), pole(slow, step)
        outer = {"pole": keep, "lag": sample_lag(delay, slow, step), "intake": 1 - keep}
    inner = {"inner_pole": pole(fast, step), "inner_lag": sample_lag(delay, fast, step)}
    steps = Stages.records(np.broadcast(*lags, delay).size, coupling=coupling, **inner, **outer)
    pipe = np.full(ring_size(np.max(delay) / step + 1), drive)
    return TwoStages(steps, pipe, Outputs.records(inner=drive, outer=output))


NO_STAGES = TwoStages(Stages.records(0), np.zeros(0), Outputs.records())


@kernel
def add_staged_response(path: TwoStages, drive: Floats, total: Floats) -> None:
    for k in range(len(total)):
        total[k] += path.state[0].outer
        path.pass_on(k, drive[k])
