"""How far the real plant may be from its file, and which plant each run of a sweep meets."""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drumloop.analysis.box import DELAY_FACTORS, GAIN_FACTORS, Range, spanning
from drumloop.analysis.trust import TIMES, Identified, Trust
from drumloop.arrays import Floats
from drumloop.errors import InputError
from drumloop.models.path import ProcessPath
from drumloop.options import given_options
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Change, Mismatch, Scenario

_STREAM = 2  # beside a seed, apart from the runs' own noise and from the commissioning log
LARGEST_FACTOR = 20.0  # more is surely a value where a factor was meant
SHORTEST_LAG = 0.001  # as a factor, which must be above 0
OPTIONS = ("gain", "time_constant", "second_time_constant", "delay", "noise", "stiction", "late")


class Uncertainty(NamedTuple):
    """A range for each field of a scenario's `mismatch`, and for its `extra_delay`."""

    gain: Range  # this and the next three are factors
    time_constant: Range
    delay: Range
    noise: Range
    stiction: Range  # in the valve's units
    late: Range  # seconds by which the disturbances' readings lag
    second_time_constant: Range | None = None  # a factor, on a plant that has that lag
    extra_delay: Range | None = None  # seconds, for the interval of a time that is too near 0 for a factor

    @classmethod
    def of(cls, plant: Plant, scenario: Scenario, trust: Trust, **given: Range | None) -> "Uncertainty":
        """The ranges given, and for the rest ones in the drum's proportions about the scenario's own mismatch.

        Those grow to hold the intervals of every brand that was identified.
        """
        own, asked = scenario.mismatch, given_options(given, OPTIONS)
        factors = {"gain": GAIN_FACTORS, "time_constant": GAIN_FACTORS, "delay": DELAY_FACTORS, "noise": (1.0, 2.0)}
        if any(brand.second_time_constant for brand in plant.brands.values()):
            factors["second_time_constant"] = GAIN_FACTORS
        elif "second_time_constant" in asked:
            raise InputError(f"--second-time-constant: plant {plant.name} has no second lag. Leave it out.")
        extra_delay = 0.0
        for brand, identified in trust.brands.items():
            wider, seconds = _as_factors(plant.brands[brand].path, identified)
            factors |= {name: spanning(factors[name], ends) for name, ends in wider.items()}
            extra_delay = max(extra_delay, seconds)
        about = dict(own) | {"second_time_constant": own.second_time_constant or own.time_constant}
        ranges = {name: (low * about[name], high * about[name]) for name, (low, high) in factors.items()}
        stiction = plant.valve.stiction if own.stiction is None else own.stiction
        ranges["stiction"] = (stiction, max(stiction, 0.01 * plant.recipe.span))
        ranges["late"] = (own.late, own.late + plant.time_scale / 11 if plant.signals else own.late)
        if extra_delay and "delay" not in asked:
            ranges["extra_delay"] = (0.0, extra_delay)
        return cls(**ranges | {name: _checked(name, one) for name, one in asked.items()})

    @property
    def ranges(self) -> dict[str, Range]:
        """Those that this plant has."""
        return {name: one for name, one in self._asdict().items() if one is not None}

    @property
    def corners(self) -> Floats:
        return np.array(list(itertools.product(*(sorted(set(one)) for one in self.ranges.values()))))


def _as_factors(path: ProcessPath, identified: Identified) -> tuple[dict[str, Range], float]:
    """The intervals as factors on the path, and the seconds that no factor gives. A short lag acts much as a delay."""
    factors, seconds = {"gain": identified.gain_factors()}, 0.0
    for name in TIMES:
        time, interval = getattr(path, name), identified.seconds(name)
        if time + interval < LARGEST_FACTOR * time:
            factors[name] = max(1 - interval / time, 0.0 if name == "delay" else SHORTEST_LAG), 1 + interval / time
        else:
            seconds += interval
    return factors, seconds


def _checked(name: str, given: Range) -> Range:
    option = f"--{name.replace('_', '-')}"
    low, high = map(float, given)
    may_be_zero = name not in ("gain", "time_constant", "second_time_constant")
    if not (0 <= low <= high < math.inf and (low or may_be_zero)):
        least = "0 or more" if may_be_zero else "above 0"
        raise InputError(f"{option} is {low:g} to {high:g}. Give the lower end first, and both {least}.")
    if name not in ("stiction", "late") and high > LARGEST_FACTOR:
        raise InputError(f"{option} is {low:g} to {high:g}. Give factors on the plant file's value, as in 0.8 1.2.")
    return low, high


@dataclass(frozen=True)
class Draws:
    """Run `n` depends on nothing but `n`, so any split of the work gives the same runs."""

    scenario: Scenario
    uncertainty: Uncertainty
    corners: bool = False  # go round the corners instead of drawing between them

    def mismatches(self, start: int, stop: int) -> Floats:
        """[run, field]"""
        if self.corners:
            corners = self.uncertainty.corners
            values = corners[np.arange(start, stop) % len(corners)]
        else:
            low, high = np.transpose(list(self.uncertainty.ranges.values()))
            stream = np.random.PCG64((self.scenario.seed, _STREAM)).advance(start * len(low))
            values = low + (high - low) * np.random.Generator(stream).random((stop - start, len(low)))
        # Five digits come back from a scenario file as they went in.
        return np.array([float(f"{value:.5g}") for value in values.ravel().tolist()]).reshape(values.shape)

    def scenarios(self, start: int, stop: int) -> list[Scenario]:
        scenarios = []
        for seed, row in enumerate(self.mismatches(start, stop).tolist(), self.scenario.seed + start):
            drawn, events = dict(zip(self.uncertainty.ranges, row, strict=True)), self.scenario.events
            if extra_delay := drawn.pop("extra_delay", 0.0):
                events += (Change(kind="step", signal="extra_delay", size=extra_delay),)
            update = {"seed": seed, "mismatch": Mismatch(**drawn), "events": events}
            scenarios.append(self.scenario.model_copy(update=update))
        return scenarios
