"""What every controller does at each sample, around the law that it runs once a period."""

import math
from typing import Any, NamedTuple

from drumloop.arrays import Floats, Records
from drumloop.control.head_trim import HeadTrim
from drumloop.control.observer import Observer
from drumloop.engine import State, block
from drumloop.models.dynamics import clamp
from drumloop.models.status import MANUAL, OK, SATURATED


class Saturation(NamedTuple):
    """A command at a limit is an alarm, unless it is on its way to a nearby setpoint that it can reach."""

    low: float
    high: float
    settling_rate: float  # per period
    settled: float  # how near a new setpoint counts as reached
    usual_step: float  # a larger step may be a wrong setpoint


class RegulatorState(State):
    countdown: int = 1  # samples until it acts
    tracking: bool
    manual: bool
    setpoint: float
    settling: float  # the setpoint, through a lag of the response time
    step: float  # its largest distance from the setpoint since it last settled
    on_its_way: bool
    prepositioning: bool
    reading: float  # the latest of the outlet
    command: float  # the law's
    trim: float  # added to it for a head; neither the law nor the model sees it
    law_status: int


@block
class Regulator(NamedTuple):
    """A law is a block with `move(observer, setpoint, valve, tracking) -> (command, status)`.

    `valve` is where the last command left the valve. With `tracking` the law takes over from it without a bump.
    A command of NaN leaves the period to Python.
    """

    observer: Observer
    law: Any
    samples_per_period: int
    low: float
    high: float
    stroke: float  # the largest move in a period
    saturation: Saturation
    head: HeadTrim
    state: Records[RegulatorState]

    def samples_left(self) -> int:
        """How many more it takes before it acts."""
        return self.state[0].countdown

    def take(self, outlet: float, disturbances: Floats, valve: float, manual: bool, stopped: bool) -> None:
        """One sample, with the valve as it was applied."""
        state = self.state[0]
        state.manual, state.reading = manual, outlet
        if manual:
            state.trim = 0.0
        trim = self.command() - state.command  # as far as the limits let it through
        self.observer.sample(outlet, disturbances, valve - trim, stopped)
        if manual or not self.observer.state[0].started:
            state.command, state.tracking = valve, True
        state.countdown -= 1

    def end_period(self, setpoint: float, brand: int) -> bool:
        """Run the law. False if Python has to finish the period."""
        state = self.state[0]
        state.countdown = self.samples_per_period
        self.follow_setpoint(setpoint, brand)
        self.preposition(setpoint, brand)
        state.setpoint = setpoint
        self.observer.close_period(brand)
        state.trim = self.head.valve_trim(self.observer, setpoint - state.reading, state.manual)
        command, state.law_status = self.law.move(self.observer, setpoint, state.command, state.tracking)
        state.tracking = state.manual
        if state.manual:
            state.law_status = OK
        elif math.isnan(command):
            return False
        else:
            state.command = command
        return True

    def follow_setpoint(self, setpoint: float, brand: int) -> None:
        """Note whether the outlet is still on its way to a new setpoint."""
        state, saturation = self.state[0], self.saturation
        rate = saturation.settling_rate if self.observer.state[0].started else 1.0
        state.settling += rate * (setpoint - state.settling)
        distance = abs(setpoint - state.settling)
        state.step = max(state.step, distance) if distance > saturation.settled else 0.0
        state.on_its_way = False
        if 0 < state.step <= saturation.usual_step:
            state.on_its_way = self.low <= self.observer.resting_valve(setpoint, brand) <= self.high

    def preposition(self, setpoint: float, brand: int) -> None:
        """An empty drum has no leaf to hurry for, so a new brand or setpoint takes the valve straight to its place."""
        state, observer = self.state[0], self.observer
        if state.manual or not (observer.state[0].empty and observer.state[0].started):
            state.prepositioning = False
            return
        is_new_brand = brand != observer.model.state[0].brand
        if is_new_brand or setpoint != state.setpoint or state.prepositioning:
            if is_new_brand:
                observer.state[0].calm_load = observer.estimators[brand].last_load
            place = clamp(observer.resting_valve(setpoint, brand), self.low, self.high)
            state.command = clamp(place, state.command - self.stroke, state.command + self.stroke)
            state.tracking, state.prepositioning = True, state.command != place
            observer.rest_at(state.command)

    def command(self) -> float:
        state = self.state[0]
        return clamp(state.command + state.trim, self.low, self.high) if state.trim else state.command

    def is_saturated(self) -> bool:
        state = self.state[0]
        is_inside = (self.saturation.low < state.command) & (state.command < self.saturation.high)
        return not is_inside | state.manual | state.on_its_way

    def reported_status(self) -> int:
        state = self.state[0]
        status: int = max(self.observer.state[0].status, MANUAL if state.manual else state.law_status)
        return max(status, SATURATED) if self.is_saturated() else status
