"""A plant's settings: the truth that controllers never see, and the recipe that they do."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, model_validator

from drumloop.config.load import Source, load
from drumloop.errors import suggest
from drumloop.models.evidence import Evidence
from drumloop.models.path import Model, ProcessPath
from drumloop.models.recipe import BRAND, OUTLET, THROUGHPUT, VALVE, BrandRecipe, Recipe
from drumloop.settings import (
    NonNegative,
    Number,
    Positive,
    Settings,
    SettingsFile,
    StoredOptions,
    merged,
    require_order,
)

STEAM, MOISTURE = "steam_press", "inlet_moist"
BAND_SHARE = 0.05  # of the valve's span, which moves the drum's outlet by its band
# What a scenario can vary beside the measured signals.
HIDDEN_SIGNALS = ("setpoint", "load", "dither", "valve_gain", "stiction", "extra_delay")
RESERVED_NAMES = (*HIDDEN_SIGNALS, "time", BRAND, "mode", "status", VALVE, OUTLET, f"{OUTLET}_true")


class Valve(Settings):
    label: str = VALVE
    low: Number = 0.0
    high: Number = 100.0
    rate: Positive | None = None
    stiction: NonNegative = 0.0
    curvature: NonNegative = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_order(self.low, self.high)
        if self.curvature * (self.high - self.low) >= 1:
            raise ValueError(f"curvature must be below {1 / (self.high - self.low):g}, or opening closes it")
        return self

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def opening(self, position: float) -> float:
        return position - self.curvature * (position - self.middle) ** 2

    def position(self, opening: float) -> float:
        beyond = opening - self.middle
        return self.middle + 2 * beyond / (1 + math.sqrt(max(1 - 4 * self.curvature * beyond, 0)))


class Probe(Settings):
    noise: NonNegative = 0.0
    resolution: NonNegative = 0.0
    low: Number | None = None
    high: Number | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_order(self.low, self.high)
        return self


class Outlet(Probe):
    label: str = OUTLET
    lag: NonNegative = 0.0


class Load(Settings):
    """The unmeasured disturbance, in outlet units (per second on an integrator). By default on the valve's path."""

    spread: NonNegative | None = None
    correlation_time: Positive | None = None
    time_constant: NonNegative | None = None
    delay: NonNegative | None = None


class Uptake(Settings):
    """The drift of the valve's gain in production, as a share of it."""

    spread: Annotated[Positive, Field(le=0.25)]
    correlation_time: Positive


class PathSettings(Settings):
    gain: Number = 0.0
    time_constant: NonNegative = 0.0
    second_time_constant: NonNegative = 0.0
    delay: NonNegative = 0.0


class Signal(Probe, PathSettings):
    """A measured disturbance."""

    label: str | None = None  # the plant's own name for it
    nominal: Number = 0.0
    spread: NonNegative | None = None
    correlation_time: Positive | None = None
    carried: bool = False  # it travels with the leaf, so the valve's delay adds to its own


class Brand(Settings):
    """A value that a brand leaves out is the plant's."""

    model: Model | None = None  # by default it follows from the time constants
    gain: Number
    time_constant: NonNegative
    second_time_constant: NonNegative = 0.0
    delay: NonNegative
    setpoint: Number = 0.0
    preset: Number | None = None
    water: Number | None = None
    nominal: dict[str, Number] = Field(default_factory=dict)
    paths: dict[str, PathSettings] = Field(default_factory=dict)
    identified: Evidence | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.gain == 0:
            raise ValueError("gain must not be 0, or the valve does nothing")
        if self.model in ("first-order", "integrating") and self.second_time_constant:
            raise ValueError(
                f'model is "{self.model}", which has no second_time_constant. Set that to 0, or change the model'
            )
        if self.model == "second-order" and not (self.time_constant and self.second_time_constant):
            raise ValueError(
                'model is "second-order", which needs a time_constant and a second_time_constant above 0. '
                "Give both, or change the model"
            )
        if self.path.response_time == 0 and not self.path.integrating:
            raise ValueError("time_constant and delay must not both be 0")
        return self

    @property
    def path(self) -> ProcessPath:
        return ProcessPath(
            self.gain, self.time_constant, self.delay, self.second_time_constant, self.model == "integrating"
        )


class Transport(Settings):
    """The drum's delay is `clip(delay * nominal flow / flow, low, high)`, with the flow read `flow_delay` earlier."""

    flow_delay: NonNegative = 10.0
    low: NonNegative = 25.0
    high: Positive = 45.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        require_order(self.low, self.high)
        return self


class Plant(SettingsFile):
    expanded_keys = ("based_on", *Brand.model_fields)
    kind: Literal["drum", "fopdt"]
    brands: dict[str, Brand]
    sample_time: Positive = Field(default_factory=lambda known: _default_sample_time(known.get("brands")))
    valve: Valve = Valve()
    band: Positive = Field(default_factory=lambda known: _default_band(known))
    outlet: Outlet = Outlet()
    load: Load = Load()
    uptake: Uptake | None = None
    signals: dict[str, Signal] = Field(default_factory=dict)
    transport: Transport = Transport()
    log: StoredOptions = StoredOptions()

    @model_validator(mode="before")
    @classmethod
    def _share_with_brands(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        shared = {key: value for key, value in data.items() if key in Brand.model_fields}
        brands = data.get("brands") or {"A": {}}
        if isinstance(brands, dict):
            brands = {name: _completed(own, shared, data.get("signals")) for name, own in brands.items()}
        return {key: value for key, value in data.items() if key not in shared} | {"brands": brands}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if taken := [name for name in self.signals if name in RESERVED_NAMES]:
            raise ValueError(f"signals.{taken[0]}: that name is taken. Choose another")
        if self.kind == "drum" and not {THROUGHPUT, STEAM, MOISTURE} <= set(self.signals):
            raise ValueError(f'a drum needs the signals {THROUGHPUT}, {STEAM} and {MOISTURE}. Add based_on = "drum"')
        if any(brand.path.integrating for brand in self.brands.values()):
            self._check_integrator()
        for name, brand in self.brands.items():
            self._check_brand(name, brand)
        if len({brand.gain > 0 for brand in self.brands.values()}) > 1:
            raise ValueError("every brand's gain must have the same sign")
        return self

    def _check_integrator(self) -> None:
        if self.kind == "drum":
            raise ValueError('a drum does not integrate. Give kind = "fopdt", or change the model')
        for name, brand in self.brands.items():
            if not brand.path.integrating:
                raise ValueError(f'brands.{name}.model must be "integrating", since that of another brand is')
            for signal in self.signals:
                if self.path(brand, signal).second_time_constant:
                    raise ValueError(
                        f"the path of {signal} integrates like the valve's, so it has no second_time_constant. "
                        "Add that to its delay"
                    )

    def _check_brand(self, name: str, brand: Brand) -> None:
        for signal in (*brand.nominal, *brand.paths):
            if signal not in self.signals:
                raise ValueError(f"brands.{name}: there is no signal {signal!r}. {suggest(signal, self.signals)}")
        nominal = self.nominal(brand)
        for signal in (THROUGHPUT, STEAM) if self.kind == "drum" else (THROUGHPUT,):
            if nominal.get(signal, 1) <= 0:
                raise ValueError(f"signals.{signal}.nominal must be above 0")
        if self.kind == "drum" and (brand.water is None or brand.preset is not None):
            raise ValueError(f"brands.{name}: give water and no preset; a drum's preset follows from its water")
        if self.kind == "drum" and not self.transport.low <= brand.delay <= self.transport.high:
            raise ValueError(f"brands.{name}.delay is outside transport.low to transport.high. Widen those")
        if not self.valve.low <= self.preset(brand) <= self.valve.high:
            raise ValueError(
                f"brand {name} rests at a valve of {self.preset(brand):.4g}, outside the valve's limits "
                f"of {self.valve.low:g} to {self.valve.high:g}. Mend its preset or setpoint, or the limits"
            )

    @property
    def first(self) -> Brand:
        return next(iter(self.brands.values()))

    @property
    def integrating(self) -> bool:
        return self.first.model == "integrating"

    @property
    def time_scale(self) -> float:
        """The time by which scenarios and wandering signals go: the first brand's delay plus its lags.

        An integrator's loop takes about twice that. Its valve, half a span from rest, must also get across the band.
        """
        path = self.first.path
        if not self.integrating:
            return path.response_time
        crossing = self.band / (abs(path.gain) * self.recipe.span / 2)
        return max(2 * _response_time(path, self.sample_time), min(crossing, 1000 * self.sample_time))

    @property
    def upset(self) -> float:
        """The size by which loads go: the band, or on an integrator the slope that 5% of the valve's span gives."""
        return BAND_SHARE * abs(self.first.gain) * (self.valve.high - self.valve.low) if self.integrating else self.band

    def nominal(self, brand: Brand) -> dict[str, float]:
        return {name: signal.nominal for name, signal in self.signals.items()} | brand.nominal

    def path(self, brand: Brand, signal: str) -> PathSettings:
        return brand.paths.get(signal, self.signals[signal])

    def level(self, brand: Brand) -> float:
        """What the valve's path delivers at rest: the setpoint, less what the signals add to their nominal effect.

        An integrator's paths deliver slopes, which come to 0 at rest.
        """
        offsets = {name: value - self.signals[name].nominal for name, value in brand.nominal.items()}
        added = sum(self.path(brand, name).gain * offset for name, offset in offsets.items())
        return (0.0 if self.integrating else brand.setpoint) - added - self.carried_moisture

    @property
    def carried_moisture(self) -> float:
        return self.signals[MOISTURE].nominal if self.kind == "drum" else 0.0

    def preset(self, brand: Brand) -> float:
        if self.kind == "drum":
            return self.valve.position((self.level(brand) - (brand.water or 0.0)) / brand.gain)
        return self.valve.middle if brand.preset is None else brand.preset

    @cached_property
    def wanders(self) -> dict[str, tuple[float, float]]:
        drift = {"valve_gain": (self.uptake.spread, self.uptake.correlation_time)} if self.uptake else {}
        return {name: self.wander(name) for name in (*self.signals, "load")} | drift

    def wander(self, name: str) -> tuple[float, float]:
        """The spread and correlation time of a signal or the load. Defaults keep the drum's proportions."""
        if name == "load":
            source: Load | Signal = self.load
            spread, response_times = 0.3 * self.upset, 7.0
        else:
            source, gain = self.signals[name], self.path(self.first, name).gain
            spread, response_times = 0.6 * self.upset / abs(gain) if gain else 0.0, 2.0
        return (
            spread if source.spread is None else source.spread,
            source.correlation_time or response_times * self.time_scale,
        )

    @cached_property
    def recipe(self) -> Recipe:
        probes: dict[str, Probe] = {OUTLET: self.outlet, **self.signals}
        labels = {name: signal.label or name for name, signal in self.signals.items()}
        return Recipe(
            sample_time=self.sample_time,
            band=self.band,
            low=self.valve.low,
            high=self.valve.high,
            rate=self.valve.rate or math.inf,
            brands={
                name: BrandRecipe(brand.setpoint, self.preset(brand), self.nominal(brand))
                for name, brand in self.brands.items()
            },
            ranges={name: (probe.low, probe.high) for name, probe in probes.items()},
            labels={VALVE: self.valve.label, OUTLET: self.outlet.label, BRAND: self.log.brand or BRAND, **labels},
        )


def load_plant(source: Source) -> Plant:
    return cast(Plant, load("plants", source, Plant))


def _completed(brand: Any, shared: dict[str, Any], signals: Any) -> Any:
    """A brand with the plant's values for all that it leaves out, down to single keys of a signal's path."""
    if not isinstance(brand, dict):
        return brand
    brand = merged(shared, brand)
    if brand.get("model") == "integrating":
        brand.setdefault("time_constant", 0.0)
    if not (isinstance(brand.get("paths"), dict) and isinstance(signals, dict)):
        return brand
    usual = {
        name: {key: value for key, value in signal.items() if key in PathSettings.model_fields}
        for name, signal in signals.items()
        if name in brand["paths"] and isinstance(signal, dict)
    }
    return merged({"paths": usual}, brand)


def _default_sample_time(brands: dict[str, Brand] | None) -> float:
    """A round figure that puts 50 to 125 samples in the response."""
    rough = min((brand.path.response_time or 50 for brand in (brands or {}).values()), default=50) / 50
    decade = 10.0 ** math.floor(math.log10(rough))
    return max(decade * digit for digit in (1, 2, 5) if decade * digit <= rough * (1 + 1e-9))


def _response_time(path: ProcessPath, sample_time: float) -> float:
    """An integrator may have neither a delay nor a lag. Its sampling then sets the pace."""
    return max(path.response_time, 5 * sample_time)


def _default_band(known: dict[str, Any]) -> float:
    """What 5% of the valve's span does, as on the drum. To an integrator it does that in a response time."""
    if not all(known.get(key) for key in ("brands", "valve", "sample_time")):
        return 1.0
    path: ProcessPath = next(iter(known["brands"].values())).path
    valve: Valve = known["valve"]
    band = BAND_SHARE * abs(path.gain) * (valve.high - valve.low)
    return band * _response_time(path, known["sample_time"]) if path.integrating else band
