"""Limited feedforward plus PID, from a lead-lag per disturbance or from the predictor's look ahead."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from drumloop.arrays import Floats, Records
from drumloop.control.controller import Controller
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.control.pid import Pid, build_pid, pid_feedback
from drumloop.control.settings import GainSettings, WithGains, WithHeadTrim
from drumloop.engine import State, block
from drumloop.models.assemble import longest_shift, running_model
from drumloop.models.dynamics import clamp, delayed, lagged, mean_delay, ring_slot
from drumloop.models.running import Lags, RunningModel, through_lags
from drumloop.models.status import OK
from drumloop.settings import NonNegative, Number, Positive

LIMIT = 0.3  # of the valve's span
LOOK_BEYOND = 1.0  # periods past the dead time; a longer look is calmer, and acts too early
LEAST_LEAD = 1.2  # for a new setpoint; with none, a gain learnt a few percent high leaves it slower than a PID
LARGEST_LEAD = 4.0  # beyond this a lead moves the valve mostly for noise
LARGEST_SECOND_LEAD = 2.0
SPARE = 0.5  # of the move for a new setpoint, kept free within the limit for disturbances


@block
class LeadLag(NamedTuple):
    """Each disturbance's path over the valve's: `-(Kd / K) (tau s + 1) / (tau_d s + 1) exp(-(delay_d - delay) s)`.

    Second lags make a second lead-lag of that form. On an integrating plant the integrators cancel.
    """

    smoothing: float  # in periods; it is taken out of the spare delay, where there is any
    lagged: Floats  # per input; the valve's place holds the smoothed sum
    inner: Floats  # per input: the second lead-lag's state

    def feedforward(self, observer: Observer, setpoint: float, preset: float, restart: bool) -> float:
        model, cancelled = observer.model, 0.0
        valve, now = model.paths[0], model.state[0].now
        for index in range(1, len(self.lagged)):
            path = model.paths[index]
            spare = path.lag - valve.lag - 1 - self.smoothing
            if path.second_pole or valve.second_pole:
                drive = self.second_lead_lag(model, index, spare, restart)
            else:
                drive = delayed(model.drive[index], now, max(spare, 0.0))
            before = drive if restart else self.lagged[index]
            rate = min(1 - path.pole, LARGEST_LEAD * (1 - valve.pole))
            self.lagged[index] = before + rate * (drive - before)
            cancelled += before + rate / (1 - valve.pole) * (drive - before)
        self.lagged[0] = cancelled if restart else self.lagged[0] + (cancelled - self.lagged[0]) / (1 + self.smoothing)
        needed: float = valve.origin + (setpoint - model.state[0].level - self.lagged[0]) / valve.gain
        return needed - preset

    def second_lead_lag(self, model: RunningModel, index: int, spare: float, restart: bool) -> float:
        """Two leads multiply the noise, so this one is kept small. What that adds in lag comes off the spare delay."""
        lead, own = mean_delay(model.paths[0].second_pole), mean_delay(model.paths[index].second_pole)
        lag = max(own, (lead + 1) / LARGEST_SECOND_LEAD - 1)
        drive = delayed(model.drive[index], model.state[0].now, max(spare + own - lag, 0.0))
        before: float = drive if restart else self.inner[index]
        self.inner[index] = before + (drive - before) / (lag + 1)
        return before + (drive - before) * (lead + 1) / (lag + 1)


@block
class PredictedError(NamedTuple):
    """`kf (setpoint - predicted)`: what would go wrong if the valve stayed at its preset.

    Until the dead time is over the outlet is past helping. `predicted` is the level that it is heading for from
    there to the horizon. A prediction of the present would be late feedback, and one that saw the live valve would
    close an inner loop that chatters and then fades. A second lag counts as dead time here.
    """

    kf: Floats  # per brand
    later: Floats  # per brand: the periods that the second lag adds to the dead time
    beyond: Floats  # per brand: periods from there to the horizon
    thinning: Floats  # per brand: the error is referred to the nominal throughput, where kf holds
    model: RunningModel
    inputs: Floats

    def feedforward(self, observer: Observer, setpoint: float, preset: float, restart: bool) -> float:
        model, brand = self.model, observer.model.state[0].brand
        for index in range(len(self.inputs)):
            self.inputs[index] = observer.inputs[index] if index else preset
        model.update(self.inputs, brand, restart)
        dead = max(observer.model.paths[0].lag + model.transit_shift(model.state[0].now, 0.0), 0.0)
        dead, beyond = dead + model.blended(self.later), model.blended(self.beyond)
        steps = min(int(dead + beyond) + 1, len(model.outlet) - 1)
        model.look_ahead(steps)
        start, end = model.outlet_at(dead), model.outlet_at(dead + beyond)
        predicted: float = start + (end - start) / (1 - observer.estimators[brand].pole ** beyond)
        flow = observer.inputs[observer.throughput] / model.state[0].flow if observer.throughput else 1.0
        # Further from nominal than a log goes, the prediction turns linear and needs no more referring.
        referred: float = 1 + model.blended(self.thinning) * clamp(flow - 1, -0.2, 0.2)
        return model.blended(self.kf) * referred * (setpoint - predicted)


class FeedforwardState(State):
    aim: float  # the response that the valve has been asked for so far, without the dead time
    reference: float  # an integrator's response as it arrives


@block
class Feedforward(NamedTuple):
    """The PID follows the response that the feedforward should give, or both would make the same move."""

    pid: Pid
    source: LeadLag | PredictedError
    presets: Floats
    limit: float
    least_lead: float
    setpoints: Floats  # a ring; of changes per period on an integrator
    arrived: Records[Lags]  # those through the valve's path
    state: Records[FeedforwardState]

    def move(self, observer: Observer, setpoint: float, valve: float, tracking: bool) -> tuple[float, int]:
        model, restart = observer.model, observer.state[0].restarted
        if model.integrating:
            asked, reference, left_to_pid = self.ramp_to(observer, setpoint)
        else:
            asked, reference, left_to_pid = self.step_to(observer, setpoint)
        preset = model.blended(self.presets)
        feedforward = preset + clamp(self.source.feedforward(observer, asked, preset, restart), -self.limit, self.limit)
        reading = observer.state[0].outlet - reference
        return self.pid.act(observer, left_to_pid, reading, feedforward, valve, tracking), OK

    def step_to(self, observer: Observer, setpoint: float) -> tuple[float, float, float]:
        """The steady outlet to ask of the valve, the response that should be arriving, and what is left to the PID."""
        state, model = self.state[0], observer.model
        brand = observer.estimators[model.state[0].brand]
        # The valve overshoots to reach a new setpoint sooner, the more so the further the lag outlasts the dead time.
        unavoidable = model.paths[0].lag + 1 + mean_delay(brand.second_pole) / LARGEST_LEAD
        lead = max(1 / ((1 - brand.pole) * unavoidable), min(self.least_lead, 1 / (1 - brand.pole)))
        # What the limit leaves of a new setpoint goes straight to the PID, which would otherwise wait for it in vain.
        reach = self.limit * abs(brand.gain) / (lead + SPARE)
        left_to_pid = setpoint - clamp(setpoint, brand.setpoint - reach, brand.setpoint + reach)
        setpoint -= left_to_pid
        if observer.state[0].restarted:
            state.aim = setpoint
        asked = state.aim + lead * (setpoint - state.aim)
        state.aim = lagged(state.aim, asked, brand.pole)
        return asked, self.arriving(observer, asked), left_to_pid

    def ramp_to(self, observer: Observer, setpoint: float) -> tuple[float, float, float]:
        """The same on an integrator, where a pulse of the valve makes the whole move. It asks for a slope."""
        state, model = self.state[0], observer.model
        brand = observer.estimators[model.state[0].brand]
        if observer.state[0].restarted:
            state.aim = state.reference = setpoint
        steepest = self.limit * abs(brand.gain) / (1 + SPARE)
        if not steepest:
            return 0.0, 0.0, setpoint
        periods = (model.paths[0].lag + 1 + mean_delay(brand.pole)) / 2 + 1
        asked = clamp((setpoint - state.aim) / periods, -steepest, steepest)
        state.aim += asked
        state.reference += self.arriving(observer, asked)
        return asked, state.reference, 0.0

    def arriving(self, observer: Observer, asked: float) -> float:
        """What was asked of the valve, after its dead time and its lags."""
        model, arrived = observer.model, self.arrived[0]
        brand, now = observer.estimators[model.state[0].brand], model.state[0].now
        if observer.state[0].restarted:
            arrived.inner = arrived.output = asked
            for slot in range(len(self.setpoints)):
                self.setpoints[slot] = asked
        self.setpoints[ring_slot(self.setpoints, now)] = asked
        drive = delayed(self.setpoints, now - 1, max(model.paths[0].lag + model.shift[1], 0.0))
        return through_lags(arrived, drive, brand.pole, brand.second_pole)

    def follow_valve(self, valve: float, command: float) -> None:
        self.pid.follow_valve(valve, command)


class FeedforwardSettings(WithGains, WithHeadTrim):
    has_pid = feedback_is_pid = True

    limit: NonNegative | None = None

    def around(
        self, source: LeadLag | PredictedError, model: ControllerModel, kf: Sequence[float] = (), **resolved: float
    ) -> Controller:
        gains, observer = self.gains(model), model.observer()
        limit = LIMIT * model.recipe.span if self.limit is None else self.limit
        setpoints = np.zeros(observer.model.history.shape[1])
        pole = self.filter_pole(model.period)
        pid, presets = build_pid(gains, pole, model), np.array(model.presets)
        is_tuned = any(one.written() for one in (self, *self.brands.values()))
        lead = 1.0 if is_tuned else LEAST_LEAD  # a file with gains keeps the response that it was tuned for
        law = Feedforward(pid, source, presets, limit, lead, setpoints, Lags.records(), FeedforwardState.records())
        by_brand = [one._asdict() for one in gains]
        for own, value in zip(by_brand, kf, strict=False):
            own["kf"] = value
        return Controller(
            model, law, by_brand, {"limit": limit, **resolved}, pid_feedback(gains, pole, model), observer=observer
        )


class LeadLagSettings(FeedforwardSettings):
    kind: Literal["pid-ff"]
    complexity = 3
    colour = "#e69f00"
    suits_integrators = True

    smoothing: NonNegative | None = None

    def build(self, model: ControllerModel) -> Controller:
        smoothing = model.period / 4 if self.smoothing is None else self.smoothing
        source = LeadLag(smoothing / model.period, *np.zeros((2, len(model.predictor.inputs))))
        return self.around(source, model, smoothing=smoothing)


class FeedforwardGains(GainSettings):
    kf: Number | None = None


class ElmanFeedforwardSettings(FeedforwardSettings, FeedforwardGains):
    kind: Literal["elman-ff"]
    complexity = 5
    colour = "#009e73"
    uses_network = True
    brand_settings = FeedforwardGains

    horizon: Positive | None = None
    brands: Mapping[str, FeedforwardGains] = Field(default_factory=dict)

    def build(self, model: ControllerModel) -> Controller:
        model.check_horizon(self.horizon)
        predictor, lags = model.predictor, np.array([path.lag for path in model.paths])
        later = np.array([mean_delay(path.second_pole) for path in model.paths])
        beyond = np.full(len(lags), LOOK_BEYOND)
        if self.horizon is not None:
            later = np.clip(self.horizon / model.period - lags - LOOK_BEYOND, 0.0, later)
            beyond = self.horizon / model.period - lags - later
        horizons = lags + later + beyond
        kf = []
        for name, gain in zip(predictor.brands, model.nominal_gains, strict=True):
            given = (self.brands.get(name, self).kf, self.kf, 1 / gain)
            kf.append(model.with_sign_of(gain, "kf", next(one for one in given if one is not None)))
        steps = math.ceil(horizons.max() + longest_shift(predictor)) + 1
        ahead = running_model(predictor, steps, model.transition)
        thinning = np.array(model.thinning)
        source = PredictedError(np.array(kf), later, beyond, thinning, ahead, np.zeros(len(predictor.inputs)))
        return self.around(source, model, kf, horizon=float(horizons[0]) * model.period)
