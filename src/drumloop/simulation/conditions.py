"""All of a run that does not depend on the valve, worked out once for every controller that meets it.

Both kinds of plant come down to `outlet = lag[(base + gain * opening)(t - delay)] + disturbed`, where the lag
may have a second stage: another lag, or an integrator.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.models.dynamics import add_response, pole, ring_size, sample_lag, sampled
from drumloop.models.recipe import OUTLET, THROUGHPUT
from drumloop.simulation.lags import NO_STAGES, add_staged_response, two_stages
from drumloop.simulation.plant import STEAM, Brand, PathSettings, Plant
from drumloop.simulation.probes import REPLACED, draw_sensor, measure_all
from drumloop.simulation.process import Process, ProcessState
from drumloop.simulation.scenario import Fault, Scenario
from drumloop.simulation.signals import draw_signals

WETTEST = 2.0  # thin leaf takes up at most this many times the nominal water; the rest runs off


class Conditions:
    """One seed of one scenario on one plant. The scenario must have been fitted to the plant."""

    def __init__(self, plant: Plant, scenario: Scenario, seed: int | Sequence[int]) -> None:
        self.plant, self.scenario = plant, scenario
        self._random = np.random.Generator(np.random.SFC64(seed))
        self.signals = signals = draw_signals(plant, scenario, self._random)
        self.timeline = signals.timeline
        self.setpoint = signals.full(signals.values["setpoint"])
        self.dither = signals.full(signals.values["dither"])
        self.brand = np.full(self.timeline.samples, signals.brand, dtype=np.int64)
        self._brands = list(plant.brands.values())
        self._flow_ratio = self._find_flow_ratio()
        self._delay = self._find_delay()
        self._readings: dict[str, Floats] = {}
        self._at_rest = self._build_process()

    @property
    def time(self) -> Floats:
        return np.round(np.arange(self.timeline.samples) * self.timeline.step, 9)

    def process(self) -> Process:
        """The plant at rest, ready for a controller."""
        process, stages = self._at_rest, self._at_rest.stages
        if len(stages.steps):
            stages = stages._replace(pipe=stages.pipe.copy(), state=stages.state.copy())
        return process._replace(pipe=process.pipe.copy(), stages=stages, state=process.state.copy())

    def reading(self, name: str) -> Floats:
        """A disturbance as its probe shows it. Noise is drawn in the plant's order, whoever asks for what."""
        for signal, probe in self.plant.signals.items():
            if name in self._readings:
                break
            if signal not in self._readings:
                true = self._earlier(signal, self.scenario.mismatch.late)
                sensor = draw_sensor(signal, probe, true, self.scenario, self.timeline, self._random)
                self._readings[signal] = np.empty(self.timeline.samples)
                measure_all(sensor, true, self._readings[signal])
        return self._readings[name]

    @cached_property
    def stopped(self) -> Flags:
        """Where the belt is empty at the inlet."""
        return np.full(self.timeline.samples, self._is_empty(self.signals.values.get(THROUGHPUT)), dtype=bool)

    @cached_property
    def reads_stopped(self) -> Flags:
        """Where the belt scale says that it is."""
        flow = self.signals.values.get(THROUGHPUT)
        faulty = any(isinstance(event, Fault) and event.signal == THROUGHPUT for event in self.scenario.events)
        if flow is None or not (faulty or self._is_empty(np.min(flow) / 2)):
            return self.stopped  # far from the threshold, so its noise need not be drawn
        return np.asarray(self._is_empty(self.reading(THROUGHPUT)))

    @cached_property
    def outflow(self) -> Floats:
        """The throughput as it reaches the outlet; 1 on a plant that has none."""
        if THROUGHPUT not in self.plant.signals:
            return np.ones(self.timeline.samples)
        to_the_steam = self.plant.transport.flow_delay if self.plant.kind == "drum" else 0.0
        return self._earlier(THROUGHPUT, self._delay + to_the_steam)

    @cached_property
    def has_leaf(self) -> Flags:
        """Where there is something at the outlet to measure and to score."""
        return ~self._is_empty(self.outflow) if self.stopped.any() else ~self.stopped

    def _is_empty(self, flow: Any) -> Any:
        return THROUGHPUT in self.plant.signals and self.plant.recipe.is_stopped(flow)

    def _earlier(self, name: str, delay: Any) -> Floats:
        value = self.signals.full(self.signals.values[name])
        if not isinstance(delay, np.ndarray) and (lag := delay / self.timeline.step) == int(lag):
            lag = min(int(lag), len(value))
            return np.concatenate([np.full(lag, self.signals.rest[name]), value[: len(value) - lag]])
        samples = np.arange(-1, self.timeline.samples)
        positions = samples[1:] - delay / self.timeline.step
        return np.asarray(np.interp(positions, samples, np.append(self.signals.rest[name], value)))

    def _find_flow_ratio(self) -> Any:
        """Nominal over actual flow where the steam meets the leaf. An empty drum wets nothing more."""
        if self.plant.kind != "drum":
            return 1.0
        flow = self._earlier(THROUGHPUT, self.plant.transport.flow_delay)
        nominal = self._nominal(THROUGHPUT)
        return np.where(self._is_empty(flow), 1.0, nominal / np.maximum(flow, nominal / WETTEST))

    def _find_delay(self) -> Any:
        delay = self.signals.by_brand([brand.delay for brand in self._brands]) * self.scenario.mismatch.delay
        if self.plant.kind == "drum":
            transport = self.plant.transport
            delay = np.clip(
                delay * self._flow_ratio, np.minimum(delay, transport.low), np.maximum(delay, transport.high)
            )
        return np.maximum(delay + self.signals.values["extra_delay"], 0.0)

    def _nominal(self, name: str) -> Any:
        return self.signals.by_brand([brand.nominal[name] for brand in self.plant.recipe.brands.values()])

    def _build_process(self) -> Process:
        plant, signals, step, mismatch = self.plant, self.signals, self.timeline.step, self.scenario.mismatch
        presets = [brand.preset for brand in plant.recipe.brands.values()]
        levels = [plant.level(brand) for brand in self._brands]
        gain = signals.by_brand([brand.gain for brand in self._brands]) * mismatch.gain
        base = signals.by_brand(levels) - gain * signals.by_brand([plant.valve.opening(one) for one in presets])
        gain = gain * signals.values["valve_gain"]
        if plant.kind == "drum":
            gain = gain * np.sqrt(np.maximum(signals.values[STEAM], 0.0) / self._nominal(STEAM))
        time_constant, second = self._lags(self._brands)
        time_constant = time_constant * mismatch.time_constant
        second = second * (mismatch.second_time_constant or mismatch.time_constant)
        lag = signals.full(sample_lag(self._delay, time_constant, step))
        sensor = draw_sensor(OUTLET, plant.outlet, self.setpoint, self.scenario, self.timeline, self._random)
        if self.stopped.any():
            sensor.mode[~self.has_leaf], sensor.error[~self.has_leaf] = REPLACED, 0.0
        level, start = levels[signals.first_brand], signals.rest["setpoint"]
        wetted, stages = start if plant.integrating else level, NO_STAGES
        if self._has_two_stages(second):
            stages = two_stages((time_constant, second), self._delay, plant.integrating, step, level, wetted)
        return Process(
            base=signals.full(base * self._flow_ratio),
            gain=signals.full(gain * self._flow_ratio),
            lag=lag,
            pole=signals.full(pole(time_constant, step)),
            disturbed=self._disturbed((time_constant, second)),
            stiction=signals.full(signals.values["stiction"]),
            low=plant.valve.low,
            high=plant.valve.high,
            stroke=plant.recipe.rate * step,
            curvature=plant.valve.curvature,
            probe_pole=float(pole(plant.outlet.lag, step)),
            sensor=sensor,
            pipe=np.full(ring_size(lag.max()), level),
            stages=stages,
            state=ProcessState.records(
                position=presets[signals.first_brand], wetted=wetted, probe=start, reading=start
            ),
        )

    def _lags(self, paths: Sequence[Brand | PathSettings]) -> tuple[Any, Any]:
        """The two time constants in force, from each brand's path."""
        first, second = [path.time_constant for path in paths], [path.second_time_constant for path in paths]
        return self.signals.by_brand(first), self.signals.by_brand(second) if any(second) else 0.0

    def _has_two_stages(self, second_lag: Any) -> bool:
        return self.plant.integrating or isinstance(second_lag, np.ndarray) or second_lag > 0

    def _disturbed(self, valve_lags: tuple[Any, Any]) -> Floats:
        """What the measured signals and the load add to the outlet along their own paths."""
        plant, signals = self.plant, self.signals
        total = np.full(self.timeline.samples, plant.carried_moisture)
        for name, signal in plant.signals.items():
            paths = [plant.path(brand, name) for brand in self._brands]
            if not any(path.gain for path in paths):
                continue
            value = signals.values[name]
            if name == THROUGHPUT:
                value = np.where(self.stopped, signal.nominal, value)
            self._add_path(
                total,
                paths[signals.first_brand].gain * (signals.rest[name] - signal.nominal),
                signals.by_brand([path.gain for path in paths]) * (value - signal.nominal),
                self._lags(paths),
                signals.by_brand([path.delay for path in paths]) + (self._delay if signal.carried else 0.0),
            )
        lags = valve_lags if plant.load.time_constant is None else (plant.load.time_constant, 0.0)
        delay = self._delay if plant.load.delay is None else plant.load.delay
        self._add_path(total, 0.0, signals.values["load"], lags, delay)
        return total

    def _add_path(self, total: Floats, before: float, drive: Any, lags: tuple[Any, Any], delay: Any) -> None:
        if not (before or isinstance(drive, np.ndarray) or drive):
            return
        drive, step, integrating = self.signals.full(drive), self.timeline.step, self.plant.integrating
        if self._has_two_stages(lags[1]):
            stages = two_stages(lags, delay, integrating, step, before, 0.0 if integrating else before)
            add_staged_response(stages, drive, total)
        else:
            add_response(before, drive, *sampled(lags[0], delay, step), total)
