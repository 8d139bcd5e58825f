"""The simulated plant as a line that runs for ever, one sample at a time."""

import math
from typing import Any

import numpy as np

from drumloop.arrays import Floats
from drumloop.control.stepping import Stepping
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.plant import Plant
from drumloop.simulation.probes import Sensor, draw_sensor, measure_all
from drumloop.simulation.scenario import Scenario
from drumloop.simulation.signals import Timeline

TIME, SETPOINT, BRAND, MODE = "time", "setpoint", "brand", "mode"
AUTO, MANUAL = "auto", "manual"
HELD_SAMPLES = 4096  # of noise, drawn at a time


class VirtualLine:
    """After its scenario, or with none, the plant stays as it is and only the probes' noise goes on.

    `values` holds the present sample. Its valve is the command that will act until the next one, as in a log.
    """

    def __init__(self, plant: Plant, scenario: Scenario | None, seed: int, controller: Stepping | None = None) -> None:
        fitted = (scenario or Scenario(duration=2 * plant.sample_time)).fitted_to(plant)
        self.plant, self._controller, self._conditions = plant, controller, Conditions(plant, fitted, seed)
        self._process = self._conditions.process()
        self._readings = {name: self._conditions.reading(name) for name in plant.signals}
        self._random = np.random.default_rng([seed, 1])
        self._by_hand, self._k, self.samples = False, 0, 0
        self.values: dict[str, Any] = {TIME: 0.0, VALVE: float(self._process.state[0].position)}
        self._read()

    def set_valve(self, command: float) -> None:
        """Under the line's own controller this is an operator's move, and puts the loop in manual."""
        self.values[VALVE] = min(max(command, self.plant.valve.low), self.plant.valve.high)
        if self._controller:
            self.set_mode(MANUAL)

    def set_mode(self, mode: str) -> None:
        self._by_hand, self.values[MODE] = mode == MANUAL, mode

    def advance(self) -> None:
        self._process.advance(self._k, self.values[VALVE])
        self._k, self.samples = self._k + 1, self.samples + 1
        if self._k == len(self._process.base):
            self._hold()
        self._read()

    def _read(self) -> None:
        conditions, values = self._conditions, self.values
        scripted = self.samples < conditions.timeline.samples
        at = self.samples if scripted else -1
        operator = float(conditions.signals.manual[at]) if scripted else math.nan
        manual = self._by_hand or not math.isnan(operator)
        values[TIME] = round(self.samples * self.plant.sample_time, 9)
        values[OUTLET] = float(self._process.read(self._k))
        values[SETPOINT] = float(conditions.setpoint[at])
        values[BRAND] = list(self.plant.brands)[conditions.brand[at]]
        values[MODE] = MANUAL if manual else AUTO
        values.update((name, float(readings[self._k])) for name, readings in self._readings.items())
        command, dither = values[VALVE], 0.0
        if self._controller:
            move = self._controller.step(values[SETPOINT], values, manual)
            if not manual:
                command = move.valve
                dither = float(conditions.dither[at]) if scripted else 0.0
        values[VALVE] = self._process.sent(command, dither, operator)

    def _hold(self) -> None:
        process, signals = self._process, self._conditions.signals
        timeline = Timeline(HELD_SAMPLES, self.plant.sample_time)
        healthy = self._conditions.scenario.model_copy(update={"events": ()})

        def held(course: Any) -> Floats:
            return np.full(HELD_SAMPLES, np.ravel(course)[-1], dtype=float)

        def sensor(name: str) -> Sensor:
            probe = self.plant.signals.get(name, self.plant.outlet)
            return draw_sensor(name, probe, 0.0, healthy, timeline, self._random)

        courses: dict[str, Any] = {
            name: held(getattr(process, name)) for name in ("base", "gain", "lag", "pole", "disturbed", "stiction")
        }
        if self.plant.integrating:  # a disturbance that stays goes on adding
            courses["disturbed"] += np.diff(process.disturbed[-2:]) * np.arange(1, HELD_SAMPLES + 1)
        # Samples count from 0 again, so the water on its way moves round the ring with them.
        stages = process.stages._replace(steps=process.stages.steps[-1:], pipe=np.roll(process.stages.pipe, -self._k))
        pipe = np.roll(process.pipe, -self._k)
        self._process = process._replace(**courses, sensor=sensor(OUTLET), pipe=pipe, stages=stages)
        self._k = 0
        self._readings = {name: np.empty(HELD_SAMPLES) for name in self._readings}
        for name, readings in self._readings.items():
            measure_all(sensor(name), held(signals.values[name]), readings)
