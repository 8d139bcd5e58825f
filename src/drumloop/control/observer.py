"""A controller's view of the plant: guarded period means, its own model, and the load that the model misses."""

import math
from typing import NamedTuple

from drumloop.arrays import Floats, Records
from drumloop.control.guard import Guard
from drumloop.engine import State, block
from drumloop.models.dynamics import lagged
from drumloop.models.running import RunningModel
from drumloop.models.status import OUT_OF_RANGE, STOPPED


class Estimator(State):
    """One brand's valve path, and the Kalman gains for its load."""

    gain: float
    pole: float
    second_pole: float
    setpoint: float
    effect_gain: float
    load_gain: float
    last_load: float  # what its last batch ended on, as a slow mean


class SignalState(State):
    trust: float = 1.0
    persistence: float  # per period, of its own deviation
    own: float  # the deviation that the other signals do not explain
    healthy: float  # the deviation from nominal, or 0 while the probe has failed


class ObserverState(State):
    started: bool
    resting: bool  # the next period starts the model from rest
    restarted: bool  # the last one did
    valve_total: float
    samples: int
    empty: bool  # the belt
    empty_for: int
    flow: float  # the throughput as a share of nominal
    waiting: int  # samples until the outlet means something again
    leaf_seen: bool  # at the outlet, though the belt scale shows none
    last_reading: float
    status: int
    outlet: float  # the period's mean, as it is believed
    effect: float  # of the load, on the outlet
    load: float  # on an integrator, a change per period
    calm_load: float


@block
class Observer(NamedTuple):
    guard: Guard
    model: RunningModel
    estimators: Records[Estimator]  # per brand
    nominal: Floats  # [brand, input]
    backup: Floats  # [input, input]
    throughput: int  # which input is the belt scale; 0 for none
    least_flow: float  # the share of the nominal throughput below which the model is not extrapolated
    trust_rate: float  # per period
    memory_rate: float  # per period, of `last_load`
    restart_wait: int  # samples from a restart until the outlet means something again
    leaf_range: float  # how far from its expected value the outlet can be while there is leaf
    signals: Records[SignalState]  # per probe
    inputs: Floats  # the period's valve and disturbances
    state: Records[ObserverState]

    def sample(self, outlet: float, disturbances: Floats, valve: float, stopped: bool) -> None:
        state = self.state[0]
        state.valve_total += valve
        state.samples += 1
        scale_failed = False
        if stopped or state.empty_for:
            scale_failed = self.leaf_still_comes(outlet, stopped)
            stopped = stopped and not scale_failed
        state.empty = stopped
        if stopped or state.waiting:
            if stopped:
                state.waiting = self.restart_wait
            else:
                state.waiting = 0 if scale_failed else state.waiting - 1
            self.guard.ignore(0)
            status = STOPPED
        else:
            status = self.guard.check(0, outlet)
        for index in range(1, len(self.inputs)):
            reading = -math.inf if scale_failed and index == self.throughput else disturbances[index - 1]
            if stopped:
                # On an empty belt the probes read anything and the steam may be off, so the valve waits where
                # nominal inputs will need it. No probe has failed, so the first leaf is believed at once.
                self.guard.ignore(index)
                self.signals[index].trust = 1.0
                if index == self.throughput:
                    self.signals[index].own = 0.0
            else:
                status = max(status, self.guard.check(index, reading))
        state.status = max(status, OUT_OF_RANGE) if scale_failed else status

    def is_idle(self, stopped: bool) -> bool:
        """Whether the line has stopped, or has only just started again."""
        state = self.state[0]
        return state.waiting > 0 or (stopped and not state.leaf_seen)

    def resting_valve(self, setpoint: float, brand: int) -> float:
        """Where this setpoint needs the valve, on nominal inputs and the present load."""
        estimator = self.estimators[brand]
        rise = 0.0 if self.model.integrating else setpoint - estimator.setpoint
        valve: float = self.nominal[brand, 0] + (rise - self.state[0].calm_load) / estimator.gain
        return valve

    def assume_load(self, load: float) -> None:
        state = self.state[0]
        state.effect = state.load = state.calm_load = load

    def rest_at(self, valve: float) -> None:
        """Close this period as if the valve had stood here for ever, on nominal inputs."""
        state = self.state[0]
        state.valve_total, state.samples, state.resting = valve, 1, True
        self.assume_load(state.calm_load)
        for index in range(len(self.signals)):
            probe = self.guard.probes[index]
            self.signals[index].own, probe.total, probe.count = 0.0, 0.0, 0

    def leaf_still_comes(self, outlet: float, stopped: bool) -> bool:
        """Whether the outlet is alive and where it should be, long after the belt scale says that the leaf ran out."""
        state = self.state[0]
        state.empty_for = state.empty_for + 1 if stopped else 0
        is_late = state.empty_for > self.restart_wait
        is_near = abs(outlet - state.outlet) <= self.leaf_range
        state.leaf_seen = is_late and is_near and (state.leaf_seen or outlet != state.last_reading)
        state.last_reading = outlet
        return state.leaf_seen

    def close_period(self, brand: int) -> None:
        state, estimator = self.state[0], self.estimators[brand]
        self.inputs[0] = state.valve_total / state.samples
        state.valve_total, state.samples = 0.0, 0
        self.update_disturbances(brand)
        state.restarted = state.resting or not state.started
        state.resting = False
        modelled = self.model.update(self.inputs, brand, state.restarted)
        if not self.guard.probes[0].count:
            # The load estimate is quick and so it is noisy. Blind, a calmer one is the better guess.
            state.load = state.calm_load
        else:
            estimator.last_load += (state.calm_load - estimator.last_load) * self.memory_rate
        if self.model.integrating:
            self.estimate_imbalance(estimator)
        else:
            self.estimate_load(estimator, modelled)
        state.started = True

    def estimate_load(self, estimator: Estimator, modelled: float) -> None:
        state = self.state[0]
        self.guard.watch_motion(modelled)
        state.effect = lagged(state.effect, state.load, estimator.pole)
        state.outlet = self.believed(0, modelled + state.effect)
        innovation = state.outlet - modelled - state.effect
        state.effect += innovation * (estimator.effect_gain if state.started else 1.0)
        state.load += innovation * (estimator.load_gain if state.started else 1.0)
        state.calm_load += (state.effect - state.calm_load) * (self.trust_rate if state.started else 1.0)

    def estimate_imbalance(self, estimator: Estimator) -> None:
        """An integrator's load is a slope. The model's outlet takes the calm estimate in, or it would run away."""
        state, outlet = self.state[0], self.model.outlet
        if not state.started:
            state.load = state.calm_load = -self.model.slope()  # the outlet is taken to stand still
        elif state.restarted:
            state.effect = state.outlet - outlet[0]
        outlet[0] += state.calm_load
        self.guard.watch_motion(outlet[0])
        state.effect += state.load - state.calm_load
        state.outlet = self.believed(0, outlet[0] + state.effect)
        innovation = state.outlet - outlet[0] - state.effect
        state.effect += innovation * (estimator.effect_gain if state.started else 1.0)
        state.load += innovation * (estimator.load_gain if state.started else 0.0)
        state.calm_load += (state.load - state.calm_load) * self.trust_rate

    def update_disturbances(self, brand: int) -> None:
        """The backup for a failed probe is its regression on the healthy ones, plus its own fading remainder."""
        nominal, count = self.nominal[brand], len(self.inputs)
        for index in range(1, count):
            probe = self.guard.probes[index]
            self.signals[index].healthy = probe.total / probe.count - nominal[index] if probe.count else 0.0
        for index in range(1, count):
            signal, explained = self.signals[index], nominal[index]
            for other in range(1, count):
                explained += self.backup[index, other] * self.signals[other].healthy
            self.inputs[index] = self.believed(index, explained + signal.persistence * signal.own)
            signal.own = self.inputs[index] - explained
        if self.throughput:
            self.state[0].flow = self.inputs[self.throughput] / nominal[self.throughput]
            self.inputs[self.throughput] = max(self.inputs[self.throughput], self.least_flow * nominal[self.throughput])

    def believed(self, index: int, expected: float) -> float:
        """The period's mean reading, eased in from `expected` after a fault so that the valve does not bump."""
        probe, signal = self.guard.probes[index], self.signals[index]
        if not probe.count:
            signal.trust = max(signal.trust - self.trust_rate, 0.0)
            return expected
        signal.trust = min(signal.trust + self.trust_rate, 1.0)
        mean = probe.total / probe.count
        probe.total, probe.count = 0.0, 0
        return expected + signal.trust**2 * (mean - expected)
