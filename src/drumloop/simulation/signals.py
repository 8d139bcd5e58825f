"""The true course of every signal through a run, from the scenario's events and the seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from drumloop.arrays import Flags, Floats, Ints
from drumloop.engine import kernel
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import THROUGHPUT
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import BrandChange, Change, Event, Manual, Scenario, SignalEvent, Stop, Swings, Wander


@dataclass(frozen=True)
class Timeline:
    samples: int
    step: float

    def index(self, time: float) -> int:
        return min(math.ceil(time / self.step - 1e-9), self.samples)

    def during(self, event: Event) -> slice:
        start = self.index(event.at)
        return slice(start, max(self.index(event.at + event.lasts), start + 1) if event.lasts else self.samples)

    def ramp(self, event: Event) -> Floats:
        """From 0 to 1 over the event, and 1 after it."""
        span = self.during(event)
        return np.interp(np.arange(self.samples), [span.start, max(span.stop, span.start + 1)], [0.0, 1.0])


@dataclass(frozen=True)
class Signals:
    """Each value is one number where it never changes, or else an array with one per sample."""

    timeline: Timeline
    first_brand: int
    brand: Any
    values: dict[str, Any]
    rest: dict[str, float]  # before the run
    manual: Floats  # the operator's valve; NaN in automatic

    def by_brand(self, values: list[float]) -> Any:
        return values[self.brand] if isinstance(self.brand, int) else np.array(values)[self.brand]

    def full(self, value: Any) -> Floats:
        return value if isinstance(value, np.ndarray) else np.full(self.timeline.samples, float(value))


def draw_signals(plant: Plant, scenario: Scenario, random: np.random.Generator) -> Signals:
    timeline, names = Timeline(scenario.samples(plant), plant.sample_time), list(plant.brands)
    first_brand = names.index(scenario.brand) if scenario.brand else 0
    brand = _brands(scenario, names, first_brand, timeline)
    recipes = list(plant.recipe.brands.values())
    stiction = plant.valve.stiction if scenario.mismatch.stiction is None else scenario.mismatch.stiction
    hidden = {"load": 0.0, "dither": 0.0, "valve_gain": 1.0, "stiction": stiction, "extra_delay": 0.0}
    at_rest = [{**one.nominal, "setpoint": one.setpoint, **hidden} for one in recipes]
    nominal: dict[str, Any] = dict(at_rest[first_brand])
    if not isinstance(brand, int):
        nominal = {name: np.array([one[name] for one in at_rest])[brand] for name in nominal}
    values, manual = dict(nominal), np.full(timeline.samples, np.nan)
    if scenario.wander:
        courses = _wander(random, list(plant.wanders.values()), timeline.samples, timeline.step)
        for name, course in zip(plant.wanders, courses, strict=True):
            values[name] = np.add(course, values[name], out=course)
    for event in scenario.events:
        if isinstance(event, Change | Swings | Wander):
            shape = _shape(event, timeline, random)
            values[event.signal] = values[event.signal] + shape * event_size(event, nominal[event.signal])
        elif isinstance(event, Manual):
            presets = np.broadcast_to(np.array([one.preset for one in recipes])[brand], timeline.samples)
            manual[timeline.during(event)] = presets[timeline.during(event)] + event.size
    if THROUGHPUT in values:
        values[THROUGHPUT] = np.maximum(values[THROUGHPUT], 0.0) * _running(scenario, timeline)
    return Signals(timeline, first_brand, brand, values, at_rest[first_brand], manual)


def event_size(event: SignalEvent, nominal: Any) -> Any:
    return event.size if event.size is not None else (event.share or 0.0) * nominal


def _brands(scenario: Scenario, names: list[str], first: int, timeline: Timeline) -> int | Ints:
    changes = sorted((event for event in scenario.events if isinstance(event, BrandChange)), key=lambda one: one.at)
    if not changes:
        return first
    brand = np.full(timeline.samples, first)
    for change in changes:
        brand[timeline.during(change)] = change.to - 1 if isinstance(change.to, int) else names.index(change.to)
    return brand


def _running(scenario: Scenario, timeline: Timeline) -> bool | Flags:
    stops = [event for event in scenario.events if isinstance(event, Stop)]
    if not stops:
        return True
    running = np.ones(timeline.samples, dtype=bool)
    for stop in stops:
        running[timeline.during(stop)] = False
    return running


def _shape(event: Change | Swings | Wander, timeline: Timeline, random: np.random.Generator) -> Floats:
    """The course of an event of size 1."""
    shape, span = np.zeros(timeline.samples), timeline.during(event)
    count = len(shape[span])
    if isinstance(event, Wander):
        shape[span] = _wander(random, [(1.0, event.correlation_time)], count, timeline.step)[0]
        return shape
    if isinstance(event, Swings):
        hold = max(round(min(event.every / timeline.step, count + 1)), 1)
        levels = random.uniform(-1, 1, count // hold + 1)
        shape[span] = (np.sign(levels) if event.binary else levels)[np.arange(count) // hold]
    elif event.kind == "ramp":
        shape = timeline.ramp(event)
    else:
        shape[span] = 1.0
    return ProcessPath(1.0, event.lag, 0.0).response(shape, timeline.step) if event.lag else shape


def _wander(random: np.random.Generator, kinds: Sequence[tuple[float, float]], count: int, step: float) -> Floats:
    """An Ornstein-Uhlenbeck process from 0 for each spread and correlation time."""
    courses = np.empty((len(kinds), count))
    _draw_wander(random, np.array(kinds), step, courses)
    return courses


@kernel
def _draw_wander(random: np.random.Generator, kinds: Floats, step: float, courses: Floats) -> None:
    for index in range(len(kinds)):
        keep, course, state = math.exp(-step / kinds[index, 1]), courses[index], 0.0
        scale = kinds[index, 0] * math.sqrt(1 - keep**2)
        for k in range(len(course)):
            course[k], state = state, keep * state + scale * random.standard_normal()


@kernel
def draw_noise(random: np.random.Generator, spread: float, noise: Floats) -> None:
    """Up to three times as fast as NumPy's own loop over the same generator."""
    for k in range(len(noise)):
        noise[k] = spread * random.standard_normal()
