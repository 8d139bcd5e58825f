"""The test to run when a log has not shown the plant well enough."""

from dataclasses import dataclass

import numpy as np

from drumloop.identification.dataset import Dataset
from drumloop.identification.statistics import describe_signal
from drumloop.models.path import ProcessPath

PLANNED_STEPS = 8


@dataclass(frozen=True)
class StepTest:
    """Steps of `size` to either side of the usual valve in turn, each held for `hold` seconds.

    An `on_off` input is switched over its whole range instead, which `size` then is.
    """

    size: float
    hold: float
    length: float
    on_off: bool = False

    def __str__(self) -> str:
        moves = f"step the valve {self.size:g} above and below its usual value in turn"
        return (
            f"In manual and at steady load, {'switch the input on and off in turn' if self.on_off else moves}. "
            f"Hold each step for {self.hold:g} s, and log {self.length:g} s in all."
        )


def plan_step_test(
    dataset: Dataset, path: ProcessPath | None, scatter: float, limits: tuple[float, float], stiction: float = 0.0
) -> StepTest:
    """Steps that stand clear of the outlet's `scatter` and the valve's `stiction`, and last until the outlet settles.

    Without a credible `path`, the time scale is that on which the logged outlet moves.
    """
    dt, span = dataset.sample_time, limits[1] - limits[0]
    if path is None:
        outlet = describe_signal([one.outlet for one in dataset.stretches], dt)
        hold, size = 5 * outlet.correlation_time, 0.05 * span
    else:
        hold = 4 * path.response_time if path.integrating else path.response_time + 4 * path.time_constant
        hold = max(hold, 20 * dt)
        size = 4 * scatter / abs(path.gain * (hold if path.integrating else 1))
        size = min(max(size, 0.03 * span), 0.15 * span)
    on_off = is_on_off(dataset)
    size = span if on_off else _two_digits(max(size, 3 * stiction))
    hold = _two_digits(max(hold, 20 * dt))
    return StepTest(size, hold, round((PLANNED_STEPS + 1) * hold, 9), on_off)


def is_on_off(dataset: Dataset) -> bool:
    """Whether the input only ever takes 0 and a full scale, such as 1 or 100."""
    values = set(np.unique(np.concatenate([one.inputs[0] for one in dataset.stretches]))[:3].tolist())
    values |= {one.before for one in dataset.stretches if one.before is not None}
    return values in ({0, 1}, {0, 100}, {0, 255})


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
