"""The recorded day under another controller:

    reading = logged reading + the valve path's response to (new command - logged command)

All else that moved the outlet is in the logged reading already, whether or not it was measured.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from drumloop.arrays import Flags, Floats, Ints, Records
from drumloop.control.controller import Controller
from drumloop.engine import State, bind, block, kernel, law
from drumloop.models.dynamics import clamp, lagged, pole
from drumloop.models.path import ProcessPath
from drumloop.models.status import FIRST_FAULT
from drumloop.simulation.lags import Stages, TwoStages, two_stages
from drumloop.simulation.plant import Plant


class Recorded(NamedTuple):
    """A value for each row of the log."""

    valve: Floats  # without gaps
    reading: Floats  # with its gaps and its faults
    setpoint: Floats
    brand: Ints
    manual: Flags  # the logged command stands, and the controller follows it
    interlocked: Flags  # the logged command stands, and the controller waits where it likes
    stopped: Flags  # as the belt scale tells the controller
    leaf: Flags  # at the probe
    probe_works: Flags


class Trace(NamedTuple):
    valve: Floats
    change: Floats  # of the reading, from the logged one
    fault: Flags  # the controller reports one


class DifferenceState(State):
    brand: int = -1
    position: float
    logged_position: float
    probe: float
    added: float  # to the reading


@block
class Difference(NamedTuple):
    """What the new commands add to the reading."""

    gains: Floats  # per brand
    brands: Records[Stages]
    path: TwoStages  # its one step is the running brand's
    stroke: float  # the valve's largest move in a sample
    probe_pole: float
    state: Records[DifferenceState]

    def take_commands(self, k: int, brand: int, command: float, logged: float) -> None:
        """Go from sample k to the next."""
        state = self.state[0]
        if brand != state.brand:
            state.brand = brand
            self.path.steps[0] = self.brands[brand]
        state.position = clamp(command, state.position - self.stroke, state.position + self.stroke)
        state.logged_position = clamp(logged, state.logged_position - self.stroke, state.logged_position + self.stroke)
        before = self.path.state[0].outer
        outlet = self.path.pass_on(k, self.gains[brand] * (state.position - state.logged_position))
        state.probe = lagged(state.probe, before, self.probe_pole) if self.probe_pole else outlet

    def seen_by_probe(self, leaf: bool, probe_works: bool) -> float:
        """A probe shows nothing of the valve on an empty belt, and nothing new while it is frozen."""
        state = self.state[0]
        if probe_works or not leaf:
            state.added = state.probe if leaf else 0.0
        return state.added


def replay(
    recorded: Recorded, readings: Floats, controller: Controller, plant: Plant, paths: Sequence[ProcessPath]
) -> Trace:
    """`readings` are the controller's disturbances, [row, signal]. `paths` has the valve's for each brand."""
    samples = len(recorded.valve)
    trace = Trace(np.empty(samples), np.empty(samples), np.empty(samples, dtype=bool))
    controller.reset()
    blocks = _difference(plant, paths, recorded.valve[0]), controller.regulator, recorded, readings, trace
    resume = bind(_replay_until_needed, *blocks, -1)
    k = resume(*blocks, -1)
    while k < samples:
        controller.decide()
        k = resume(*blocks, k)
    return trace


def _difference(plant: Plant, paths: Sequence[ProcessPath], valve: float) -> Difference:
    step = plant.sample_time
    gain, first, second, delay = np.array(
        [(one.gain, one.time_constant, one.second_time_constant, one.delay) for one in paths]
    ).T.copy()
    by_brand = two_stages((first, second), delay, plant.integrating, step, drive=0.0, output=0.0)
    return Difference(
        gains=gain,
        brands=by_brand.steps,
        path=by_brand._replace(steps=Stages.records()),
        stroke=plant.recipe.rate * step,
        probe_pole=float(pole(plant.outlet.lag, step)),
        state=DifferenceState.records(position=valve, logged_position=valve),
    )


@kernel
def _replay_until_needed(
    difference: Difference, regulator: Any, recorded: Recorded, readings: Floats, trace: Trace, last: int
) -> int:
    """Go on from sample `last`, which has been read, until the controller needs Python or the log ends."""
    samples = len(trace.valve)
    for k in range(last + 1, samples):
        valve = _apply(difference, regulator, recorded, trace, k - 1) if k else recorded.valve[0]
        trace.change[k] = change = difference.seen_by_probe(recorded.leaf[k], recorded.probe_works[k])
        regulator.take(recorded.reading[k] + change, readings[k], valve, recorded.manual[k], recorded.stopped[k])
        if regulator.samples_left() == 0 and not regulator.end_period(recorded.setpoint[k], recorded.brand[k]):
            return k
    _apply(difference, regulator, recorded, trace, samples - 1)
    return samples


@law
def _apply(difference: Difference, regulator: Any, recorded: Recorded, trace: Trace, k: int) -> float:
    """Set the valve at sample k, and return it as the controller is told it."""
    logged: float = recorded.valve[k]
    command: float = logged if recorded.manual[k] else regulator.command()
    trace.valve[k] = applied = logged if recorded.interlocked[k] else command
    trace.fault[k] = regulator.reported_status() >= FIRST_FAULT
    difference.take_commands(k, recorded.brand[k], applied, logged)
    return command
