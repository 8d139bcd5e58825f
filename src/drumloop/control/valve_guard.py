"""The valve guard: whether the model is told the valve's reading, or the command.

A reading that does not follow the command has either failed, or shows a valve that is stuck or shut by an interlock.
Both raise an alarm, and the command stands in. The outlet then settles which it is: the reading is believed again
if the outlet moves as it says.
"""

import math
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Floats, Records
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.engine import State, block
from drumloop.models.dynamics import clamp, delayed, ring_slot
from drumloop.models.running import Lags, through_lags
from drumloop.models.status import MISSING, NOT_FOLLOWING, OK

NEAR = 0.035  # of the span: this close to the command, a reading may stand still for ever
FAR = 0.15  # of the span: further from the command than any dither
ALARM_PERIODS = 6  # for which the alarm outlasts its cause
COMMAND, READING = 0, 1  # the two accounts of where the valve is


class Account(State):
    """What would differ in the model, had it been told this account of the valve."""

    load: float
    change: float  # of that load, in the last period


class ValveState(State):
    alarm: int
    alarm_left: int
    reading: float = math.nan
    told: float = math.nan  # to the model
    last_reading: float = math.nan
    last_command: float = math.nan
    was_manual: bool = True
    stale: bool  # the reading has not moved since the command did
    standing: int  # samples for which it has stood still away from the command
    lowest: float  # this and the next bound where a valve that follows can be
    highest: float
    evidence: float  # for the reading
    believed: int
    weighing: int  # periods left


@block
class ValveGuard(NamedTuple):
    low: float
    high: float
    slowest_travel: float  # per sample, of a valve that does follow
    patience: int  # samples for which a reading may stand still away from the command
    alarm_samples: int
    weighing_periods: int
    band: float
    gaps: Floats  # [account, ring]: its distance from what the model was told
    accounts: Records[Account]
    effects: Records[Lags]  # per account: on the model's valve path
    undelayed: Records[Lags]  # the same without the dead time
    state: Records[ValveState]

    def applied(self, reading: float, command: float, manual: bool, stopped: bool) -> float:
        """One sample. `reading` is NaN if there is none, and `command` is the one that it should answer."""
        state = self.state[0]
        if math.isnan(reading):
            state.alarm, state.told, state.reading = MISSING, command, math.nan
            return command
        reading = clamp(reading, self.low, self.high)
        if reading != state.last_reading:
            state.stale, state.standing = False, 0
        elif command != state.last_command:
            state.stale = True
        state.reading, state.last_reading, state.last_command = reading, reading, command
        # The operator's last move is read one sample after the spell in manual.
        by_hand = manual or state.was_manual
        state.was_manual = manual
        if by_hand or stopped:
            # On an empty belt an interlock may shut the valve, which must not wind the controller up.
            state.lowest = state.highest = reading
            state.alarm_left = 0
        else:
            self.compare(reading, command)
        is_lost = state.standing > self.patience or state.alarm_left > 0
        state.alarm = NOT_FOLLOWING if is_lost else OK
        if stopped and not by_hand:
            state.told = state.reading = command
        elif is_lost or (state.stale and not by_hand):
            state.told = reading if state.believed == READING else command
        else:
            state.told = reading
        return state.told

    def compare(self, reading: float, command: float) -> None:
        """A valve that follows lies between the command and where the last ones may have left it."""
        state, span = self.state[0], self.high - self.low
        state.lowest = min(state.lowest + self.slowest_travel, command)
        state.highest = max(state.highest - self.slowest_travel, command)
        distance = max(state.lowest - reading, reading - state.highest)
        if distance > NEAR * span:
            state.standing += 1
        state.alarm_left = self.alarm_samples if distance > FAR * span else state.alarm_left - 1

    def weigh(self, observer: Observer) -> None:
        """Once a period. The likelier account of the valve is the one that leaves the steadier load to explain."""
        state, model = self.state[0], observer.model
        if model.integrating:
            return  # no law for an integrator acts on the model's valve path, so the command can go on standing in
        path, now = model.paths[0], model.state[0].now
        slot = ring_slot(self.gaps, now)
        in_doubt = state.alarm == NOT_FOLLOWING or (state.alarm == OK and state.standing > 0)
        self.gaps[COMMAND, slot] = state.last_command - state.told if in_doubt else 0.0
        self.gaps[READING, slot] = state.reading - state.told if in_doubt else 0.0
        for index in (COMMAND, READING):
            account, gaps = self.accounts[index], self.gaps[index]
            through_lags(self.undelayed[index], path.gain * gaps[slot], path.pole, path.second_pole)
            effect = through_lags(
                self.effects[index], path.gain * delayed(gaps, now, path.lag), path.pole, path.second_pole
            )
            load = observer.state[0].outlet - model.outlet[0] - effect
            account.change, account.load = load - account.load, load
        # The outlet goes on answering for a response time after the doubt has ended.
        state.weighing = self.weighing_periods if in_doubt else state.weighing - 1
        if state.weighing <= 0:
            state.evidence, state.believed = 0.0, COMMAND
            return
        state.evidence += self.accounts[COMMAND].change ** 2 - self.accounts[READING].change ** 2
        enough = 2 * (1 - path.pole) * self.band**2  # from a step of the valve that moves the outlet by two bands
        likelier = READING if state.evidence > enough else COMMAND
        if likelier != state.believed:
            state.believed = likelier
            self.adopt(likelier, observer)

    def adopt(self, index: int, observer: Observer) -> None:
        """Make it as if the model had been told this account all along."""
        observer.model.amend_valve(self.gaps[index], self.effects[index], self.undelayed[index])
        observer.assume_load(self.accounts[index].load)
        for accounts in (self.effects, self.undelayed):
            own, other = accounts[index], accounts[1 - index]
            other.inner, other.output = other.inner - own.inner, other.output - own.output
            own.inner = own.output = 0.0
        for slot in range(self.gaps.shape[1]):
            self.gaps[1 - index, slot] -= self.gaps[index, slot]
            self.gaps[index, slot] = 0.0


def build_valve_guard(model: ControllerModel, observer: Observer) -> ValveGuard:
    recipe, response_time = model.recipe, model.response_time
    return ValveGuard(
        low=recipe.low,
        high=recipe.high,
        slowest_travel=min(recipe.rate, recipe.span / response_time) * recipe.sample_time,
        patience=math.ceil(response_time / recipe.sample_time) + 2 * model.samples_per_period,
        alarm_samples=ALARM_PERIODS * model.samples_per_period,
        weighing_periods=math.ceil(response_time / model.period),
        band=recipe.band,
        gaps=np.zeros((2, observer.model.history.shape[1])),
        accounts=Account.records(2),
        effects=Lags.records(2),
        undelayed=Lags.records(2),
        state=ValveState.records(),
    )
