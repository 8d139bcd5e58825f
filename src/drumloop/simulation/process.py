"""The part of the true plant that answers the valve."""

import math
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Floats, Records
from drumloop.engine import State, block
from drumloop.models.dynamics import clamp, delayed, ring_slot
from drumloop.simulation.lags import TwoStages
from drumloop.simulation.probes import Sensor


class ProcessState(State):
    position: float  # of the valve
    wetted: float  # the valve's part of the outlet
    probe: float
    reading: float


@block
class Process(NamedTuple):
    base: Floats  # this and the next five hold a value per sample
    gain: Floats
    lag: Floats
    pole: Floats
    disturbed: Floats
    stiction: Floats
    low: float
    high: float
    stroke: float  # the valve's largest move in a sample
    curvature: float
    probe_pole: float
    sensor: Sensor
    pipe: Floats  # water on its way through the drum
    stages: TwoStages  # in the place of `lag`, `pole` and `pipe`, where the path is more than one lag
    state: Records[ProcessState]

    def true_outlet(self, k: int) -> float:
        outlet: float = self.state[0].wetted + self.disturbed[np.uint64(k)]
        return outlet

    def read(self, k: int) -> float:
        state = self.state[0]
        reading = self.sensor.measure(k, state.probe if self.probe_pole else self.true_outlet(k), state.reading)
        state.reading = reading
        return reading

    def sent(self, command: float, dither: float, by_hand: float) -> float:
        """What the valve is sent. `by_hand` is the operator's valve, and NaN in automatic."""
        return clamp(command + dither if math.isnan(by_hand) else by_hand, self.low, self.high)

    def advance(self, k: int, command: float) -> None:
        """Go from sample k to the next."""
        state, at = self.state[0], np.uint64(k)
        outlet = self.true_outlet(k)
        state.probe = self.probe_pole * state.probe + (1 - self.probe_pole) * outlet
        wanted, position = clamp(command, self.low, self.high), state.position
        moved = clamp(wanted, position - self.stroke, position + self.stroke)
        state.position = position = moved if abs(wanted - position) >= self.stiction[at] else position
        opening = position - self.curvature * (position - (self.low + self.high) / 2) ** 2
        drive = self.base[at] + self.gain[at] * opening
        if len(self.stages.steps):
            state.wetted = self.stages.pass_on(k, drive)
            return
        self.pipe[ring_slot(self.pipe, k)] = drive
        arriving = delayed(self.pipe, k, self.lag[at])
        state.wetted = self.pole[at] * state.wetted + (1 - self.pole[at]) * arriving
