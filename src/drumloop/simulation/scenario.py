"""A scenario's settings: what happens to the plant, and which stretch is scored."""

import math
import sys
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, model_validator

from drumloop.config.files import bundled_names
from drumloop.config.load import Source, load
from drumloop.errors import InputError, suggest
from drumloop.models.recipe import OUTLET, THROUGHPUT
from drumloop.settings import NonNegative, Number, Positive, Settings, SettingsFile
from drumloop.simulation.plant import HIDDEN_SIGNALS, Plant

MAX_SAMPLES = 3_000_000  # 34 days at 1 s; a run of the drum this long takes about 1 GB
DRUM_RESPONSE_TIME, DRUM_BAND, DRUM_SPAN = 55.0, 0.5, 100.0
_SCENARIO_ORDER = ("production", "flow-swings", "setpoint", "flow-step", "load", "brand", "probe", "inlet")
_TIMES = ("at", "lasts", "every", "lag", "correlation_time")


class Event(Settings):
    at: NonNegative = 0.0
    lasts: Positive | None = None  # to the end by default


class SignalEvent(Event):
    signal: str
    size: Number | None = None  # in the signal's own units
    share: Number | None = None  # of its nominal value
    optional: bool = False  # a plant without the signal runs the rest of the scenario

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        given = (self.size is not None) + (self.share is not None)
        needed = getattr(self, "kind", "") not in ("frozen", "dropout")
        if given != needed:
            raise ValueError("give either size or share" if needed else "this fault takes no size or share")
        if self.signal == THROUGHPUT and self.share is not None and self.share < -1:
            raise ValueError(f"share is {self.share:g}, which is more than all of the flow. Write -8% as -0.08")
        return self


class Change(SignalEvent):
    """A step holds for `lasts`; a ramp takes `lasts` to get there and stays."""

    kind: Literal["step", "ramp"]
    lag: NonNegative = 0.0


class Swings(SignalEvent):
    """A new offset `every` so often: uniform within the size, or at its two ends."""

    kind: Literal["swings"]
    every: Positive
    lag: NonNegative = 0.0
    binary: bool = False


class Wander(SignalEvent):
    """Random variation whose standard deviation is the size."""

    kind: Literal["wander"]
    correlation_time: Positive


class Fault(SignalEvent):
    """Something wrong with a probe. The true signal goes on as it was."""

    kind: Literal["frozen", "dropout", "spikes", "drift", "bias", "reads"]
    signal: str = OUTLET
    chance: Annotated[Number, Field(gt=0, le=1)] = 0.1  # of a spike in each sample


class BrandChange(Event):
    kind: Literal["brand"]
    to: str | Annotated[int, Field(ge=1)]  # a name, or a position from 1


class Manual(Event):
    """The operator holds the valve `size` away from its preset."""

    kind: Literal["manual"]
    size: Number = 0.0


class Stop(Event):
    """The belt runs empty."""

    kind: Literal["stop"]


AnyEvent = Annotated[Change | Swings | Wander | Fault | BrandChange | Manual | Stop, Field(discriminator="kind")]


class Mismatch(Settings):
    """How this run's plant differs from the plant file, and so from what the controllers learnt."""

    gain: Positive = 1.0  # factors
    time_constant: Positive = 1.0
    second_time_constant: Positive | None = None  # by default that of the first lag
    delay: NonNegative = 1.0
    noise: NonNegative = 1.0
    stiction: NonNegative | None = None
    late: NonNegative = 0.0  # seconds by which every disturbance's reading lags


class Scenario(SettingsFile):
    duration: Positive
    score_from: NonNegative = 0.0
    brand: str | None = None
    wander: bool = False  # every signal and the load vary as in production
    scales: bool = False  # written for the drum, and stretched to fit another plant
    until_settled: bool = False
    compared_by_default: bool = True
    seed: Annotated[int, Field(ge=0)] = 0  # the first one
    mismatch: Mismatch = Mismatch()
    events: tuple[AnyEvent, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.score_from >= self.duration:
            raise ValueError(f"score_from ({self.score_from:g}) must be before the duration ({self.duration:g})")
        for number, event in enumerate(self.events, 1):
            if event.at >= self.duration:
                raise ValueError(f"event {number} comes at {event.at:g} s, after the end. Lengthen the duration")
        return self

    def lacks(self, plant: Plant) -> str | None:
        """Why this scenario cannot run on the plant, if it cannot."""
        brands = [self.brand, *(event.to for event in self.events if isinstance(event, BrandChange))]
        for brand in brands:
            if isinstance(brand, int) and brand > len(plant.brands):
                return f"it needs {brand} brands, and the plant has {len(plant.brands)}."
            if isinstance(brand, str) and brand not in plant.brands:
                return f"the plant has no brand {brand!r}. {suggest(brand, plant.brands)}"
        for event in self.events:
            signal, known = _needed_signal(event), _signals_for(event, plant)
            if not signal or getattr(event, "optional", False):
                continue
            if signal not in known:
                return f"the plant has no signal {signal!r}."
            if getattr(event, "share", None) and not _has_nominal(signal, plant):
                return f"{signal} has a nominal value of 0, so a share of it does nothing. Give a size."
        return None

    def fitted_to(self, plant: Plant) -> "Scenario":
        """This scenario in the plant's own times and sizes, without the optional events that it cannot have."""
        if reason := self.lacks(plant):
            signals = ", ".join([*plant.signals, *HIDDEN_SIGNALS])
            raise InputError(
                f"scenario {self.name}: {reason}" + f" Events act on: {signals}." * ("no signal" in reason)
            )
        scaled = self.scales and plant.kind != "drum"
        stretch = _stretch(plant) if scaled else 1.0
        events = tuple(
            _scaled(event, stretch, plant) if scaled else event
            for event in self.events
            if _needed_signal(event) in (None, *_signals_for(event, plant))
        )
        times = {"duration": stretch * self.duration, "score_from": stretch * self.score_from}
        fitted = self.model_copy(update={**times, "events": events, "scales": False})
        samples = fitted.samples(plant)
        if not 2 <= samples <= MAX_SAMPLES or fitted.score_from > (samples - 1) * plant.sample_time:
            raise InputError(
                f"scenario {self.name}: a duration of {fitted.duration:g} s is {samples:,} samples of "
                f"{plant.sample_time:g} s. A run holds 2 to {MAX_SAMPLES:,}, and scores at least one. "
                "Change the duration or the plant's sample_time."
            )
        delay = fitted.mismatch.delay * max(brand.delay for brand in plant.brands.values())
        delay += sum(abs(getattr(one, "size", 0) or 0) for one in events if _needed_signal(one) == "extra_delay")
        if delay > MAX_SAMPLES * plant.sample_time:
            raise InputError(
                f"scenario {self.name}: a delay of {delay:g} s is over {MAX_SAMPLES:,} samples. "
                "Lower the plant's delay, mismatch.delay or extra_delay."
            )
        return fitted

    def samples(self, plant: Plant) -> int:
        return round(min(self.duration / plant.sample_time, sys.maxsize))


def load_scenario(source: Source) -> Scenario:
    return cast(Scenario, load("scenarios", source, Scenario))


def default_scenarios() -> list[Scenario]:
    """Production first, then the steps, then the faults."""

    def rank(name: str) -> int:
        return next((place for place, start in enumerate(_SCENARIO_ORDER) if name.startswith(start)), 99)

    scenarios = map(load_scenario, sorted(bundled_names("scenarios"), key=rank))
    return [scenario for scenario in scenarios if scenario.compared_by_default]


def _needed_signal(event: Event) -> str | None:
    return THROUGHPUT if isinstance(event, Stop) else getattr(event, "signal", None)


def _signals_for(event: Event, plant: Plant) -> tuple[str, ...]:
    return (*plant.signals, *((OUTLET,) if isinstance(event, Fault) else HIDDEN_SIGNALS))


def _has_nominal(signal: str, plant: Plant) -> bool:
    hidden = {"valve_gain": 1.0, "stiction": plant.valve.stiction}
    brands = plant.recipe.brands.values()
    return any((hidden | {"setpoint": one.setpoint, OUTLET: one.setpoint, **one.nominal}).get(signal) for one in brands)


def _stretch(plant: Plant) -> float:
    """The plant's response time against the drum's, to two digits. One that is close counts as the drum."""
    ratio = max(plant.time_scale, 10 * plant.sample_time) / DRUM_RESPONSE_TIME
    return 1.0 if 0.75 <= ratio <= 1.35 else round(ratio, 1 - math.floor(math.log10(ratio)))


def _scaled(event: AnyEvent, stretch: float, plant: Plant) -> AnyEvent:
    update: dict[str, Any] = {key: stretch * value for key in _TIMES if (value := getattr(event, key, None))}
    signal = "dither" if isinstance(event, Manual) else _needed_signal(event)
    if size := getattr(event, "size", None):
        by_band, by_span = plant.band / DRUM_BAND, plant.recipe.span / DRUM_SPAN
        factors = {"setpoint": by_band, OUTLET: by_band, "dither": by_span, "stiction": by_span}
        factors |= {"load": plant.upset / DRUM_BAND, "extra_delay": stretch}
        update["size"] = size * factors.get(signal or "", 1.0)
    return event.model_copy(update=update)
