"""The PID."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from drumloop.arrays import Records
from drumloop.control.controller import Controller
from drumloop.control.design import Response
from drumloop.control.gains import Gains
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.control.reading_filter import ReadingFilter, build_reading_filter
from drumloop.control.settings import WithGains
from drumloop.engine import State, block
from drumloop.models.dynamics import clamp
from drumloop.models.status import OK


class PidGains(State):
    """Per period."""

    kp: float
    ki: float
    kd: float
    keep: float  # the derivative's pole


class PidState(State):
    integral: float
    derivative: float
    previous: float


@block
class Pid(NamedTuple):
    brands: Records[PidGains]
    low: float
    high: float
    filter: ReadingFilter
    state: Records[PidState]

    def move(self, observer: Observer, setpoint: float, valve: float, tracking: bool) -> tuple[float, int]:
        return self.act(observer, setpoint, observer.state[0].outlet, 0.0, valve, tracking), OK

    def act(
        self, observer: Observer, setpoint: float, reading: float, feedforward: float, valve: float, tracking: bool
    ) -> float:
        """`feedforward` goes in before the clamp, so that anti-windup sees it."""
        state, model = self.state[0], observer.model
        reading = self.filter.filtered(reading, observer.state[0].restarted)
        error = setpoint - reading
        kp = ki = kd = keep = 0.0
        for index in range(len(self.brands)):
            gains, share = self.brands[index], model.brands[index].share
            kp, ki = kp + share * gains.kp, ki + share * gains.ki
            kd, keep = kd + share * gains.kd, keep + share * gains.keep
        # The derivative acts on the reading, so a new setpoint gives it no kick.
        state.derivative = 0.0 if tracking else keep * state.derivative - kd * (reading - state.previous)
        state.previous = reading
        direct = feedforward + kp * error + state.derivative
        if tracking:
            state.integral = valve - direct
        # The integral may run up to a limit, and never further into one.
        room_below, room_above = self.low - direct - state.integral, self.high - direct - state.integral
        state.integral += clamp(ki * error, min(room_below, 0.0), max(room_above, 0.0))
        return clamp(direct + state.integral, self.low, self.high)

    def follow_valve(self, valve: float, command: float) -> None:
        """Go on from a valve that did not take the last command."""
        self.state[0].integral += valve - command


def build_pid(gains: Sequence[Gains], filter_pole: float, model: ControllerModel) -> Pid:
    ki, kd, keep = zip(*(one.per_period(model.period) for one in gains), strict=True)
    brands = PidGains.records(len(gains), kp=[one.kp for one in gains], ki=ki, kd=kd, keep=keep)
    return Pid(brands, *model.limits, build_reading_filter(filter_pole), PidState.records())


def pid_feedback(gains: Sequence[Gains], filter_pole: float, model: ControllerModel) -> list[Response]:
    pairs = zip(gains, model.paths, strict=True)
    return [one.response(path.period, path.z_inverse) * path.lag_response(filter_pole) for one, path in pairs]


class PidSettings(WithGains):
    kind: Literal["pid"]
    complexity = 1
    colour = "#8a8a8a"
    reads_disturbances = False
    has_pid = feedback_is_pid = suits_integrators = True

    def build(self, model: ControllerModel) -> Controller:
        gains, pole = self.gains(model), self.filter_pole(model.period)
        by_brand = [one._asdict() for one in gains]
        return Controller(model, build_pid(gains, pole, model), by_brand, feedback=pid_feedback(gains, pole, model))
