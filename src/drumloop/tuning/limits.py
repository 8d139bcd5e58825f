"""The limits that a tuning has to keep, and how far a controller is from them on the plant file."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from drumloop.analysis.box import Box, Range
from drumloop.analysis.margins import Loop, grid_for, is_sound, is_stable, sampled_response, valve_path
from drumloop.analysis.trust import Identified, Trust
from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.control.design import Response, largest_gain, peak_sensitivity
from drumloop.control.gains import Gains
from drumloop.control.settings import WithGains
from drumloop.models.evidence import Intervals
from drumloop.models.path import ProcessPath
from drumloop.simulation.plant import Plant
from drumloop.tuning.window import Bound, gain_windows

LIMITS = ("ms", "box", "intervals")
BOX_MS = 8.0  # "stable over the box", with something to spare
# One truth in twenty lies a little outside a good model's intervals, and many more where its structure is in doubt.
WIDENING = {"good": 1.25, "weak": 1.5, "unusable": 2.0}
GOOD_ALLOWANCE = 1.125  # times the limit on Ms, at the worst corner of a good model's widened intervals
LEAST_DOUBT = 0.15  # of each time of a model that is not good, however narrow its intervals
LEAST_GAIN_DOUBT = 0.35  # a log under feedback can halve the gain
LINES_A_DECADE = 60


@dataclass(frozen=True)
class Limits:
    ms: float
    travel: float | None = None  # in any one scenario
    robust: bool = False  # hold `ms` over the box
    gain: Range | None = None  # the box, where it is not the plant's own
    delay: Range | None = None
    trust: Trust = field(default_factory=Trust)
    travel_factor: float | None = None  # times the present settings' travel, in each scenario
    proven_ms: Mapping[str, float] = field(default_factory=dict)  # the present settings', over a brand's intervals

    @property
    def has_travel(self) -> bool:
        return bool(self.travel or self.travel_factor)

    def most_travel(self, present: Floats) -> Floats:
        """In each scenario, given how far the present settings travel there."""
        if self.travel_factor:
            return self.travel_factor * present
        return np.full(len(present), self.travel or math.inf)

    def box(self, plant: Plant, brand: str) -> Box:
        return Box.around(plant, brand, self.trust.brands.get(brand)).with_ranges(self.gain, self.delay)

    def widened(self, path: ProcessPath, brand: str) -> Box:
        """An identified brand's widened intervals, as far as they lie within any ranges that the user gave."""
        identified = self.trust.brands[brand]
        if identified.evidence.verdict != "good":
            identified = _doubted(identified)
        box = Box.of_intervals(path, identified, WIDENING[identified.evidence.verdict])
        return box.with_ranges(_within(box.gain, self.gain), _within(box.delay, self.delay))

    def ms_over_intervals(self, brand: str) -> float:
        if self.trust.brands[brand].evidence.verdict == "good":
            return self.ms * GOOD_ALLOWANCE
        return max(self.ms, self.proven_ms.get(brand, 0.0))

    def is_plain(self, plant: Plant) -> bool:
        """Whether the plant is first order and written by hand, and so is tuned as the default design is made."""
        return not self.trust.brands and all(one.path.model == "first-order" for one in plant.brands.values())


def _doubted(identified: Identified) -> Identified:
    """What makes a model weak also biases it, and its intervals do not show that. A lag may hide some dead time."""
    path, evidence = identified.path, identified.evidence
    least = {name: LEAST_DOUBT * abs(getattr(path, name)) for name in vars(evidence.intervals)}
    least["gain"] = LEAST_GAIN_DOUBT * abs(path.gain)
    hidden = LEAST_DOUBT * (path.time_constant / 5 + path.second_time_constant)
    least["delay"] = max(least["delay"] + hidden, identified.seconds("response_time") / 4)
    intervals = Intervals(**{name: max(one, least[name]) for name, one in vars(evidence.intervals).items()})
    return identified._replace(evidence=replace(evidence, intervals=intervals))


def _within(ends: Range, outer: Range | None) -> Range:
    low, high = sorted(outer or ends)
    first, last = np.clip(ends, low, high).tolist()
    return first, last


class Family(NamedTuple):
    """Some plants of one brand, on which Ms has a limit."""

    limit: str  # one of LIMITS
    place: int  # the brand's
    ms: float
    weakest: float  # each plant also stands for itself scaled down this far
    on_grid: Response  # [plant, frequency], on the controller's grid
    z_inverse: Response  # a PID's response is known at any frequency, so it has a finer grid
    on_fine_grid: Response


class Robustness:
    """The plant file's responses for the brands that one set of gains serves, worked out once."""

    def __init__(self, plant: Plant, brands: Sequence[str], limits: Limits, like: Controller) -> None:
        """Every controller that it judges must have the period, the reading filter and the model of `like`."""
        self.limits = limits
        self._period, self._integrating = like.model.period, plant.integrating
        settings = like.model.settings
        self._filter_pole = settings.filter_pole(self._period) if isinstance(settings, WithGains) else 0.0
        self._is_plain = limits.is_plain(plant)
        by_brand = [list(_families(plant, brand, limits, like)) for brand in brands]
        self._nominal = [families[0] for families in by_brand]
        self._families = [one for families in by_brand for one in families]

    def ms(self, controller: Controller, limit: str = "ms") -> float:
        """The figure that a limit is on. That of "ms" is on the plant file, and over the box if that was asked for."""
        return max(self._peak(controller, one) for one in self._families if one.limit == limit)

    def strain(self, controller: Controller, limit: str) -> float:
        """The same as a share of the limit; 0 where there is none."""
        return max((self._peak(controller, one) / one.ms for one in self._families if one.limit == limit), default=0.0)

    def _peak(self, controller: Controller, family: Family) -> float:
        grid, sound = controller.model.paths[family.place], is_sound(controller, family.place)
        loops = controller.feedback[family.place] * family.on_grid
        return max(Loop(grid, loop, sound, self._integrating).ms(family.weakest) for loop in loops)

    def load_iae(self, controller: Controller) -> float:
        """After a unit step at the valve, with no noise and no limits on the valve. It is the worst brand's."""
        errors = []
        for one in self._nominal:
            grid, [plant] = controller.model.paths[one.place], one.on_grid
            error = plant / (1 + controller.feedback[one.place] * plant) / (1 - grid.z_inverse)
            errors.append(grid.period * np.abs(np.fft.irfft(error)).sum())
        return float(max(errors))

    def slack(self, controller: Controller) -> float:
        """By how much the loops clear the nearest of their circles. It is quick, and as coarse as their grid."""
        slacks = []
        for one in self._families:
            loops = controller.feedback[one.place] * one.on_grid
            is_closed_safely = is_stable(loops).all() and is_sound(controller, one.place)
            slacks.append(is_closed_safely / peak_sensitivity(loops) - 1 / one.ms)
        return float(min(slacks))

    def windows(self, gains: Gains, limits: Sequence[str] = LIMITS, stable: bool = False) -> list[Range]:
        """The factors on this PID that keep these limits or, with `stable`, that keep their plants stable."""
        bounds = []
        for one in self._families:
            if one.limit in limits:
                filtered = (1 - self._filter_pole) / (1 - self._filter_pole * one.z_inverse)
                loops = gains.response(self._period, one.z_inverse) * filtered * one.on_fine_grid
                bounds.append(Bound(loops, math.inf if stable else one.ms, one.weakest))
        if self._is_plain and not stable:
            return [(0.0, min(largest_gain(one.loops, one.ms) for one in bounds))]
        return gain_windows(bounds, self._integrating)


def _families(plant: Plant, brand: str, limits: Limits, like: Controller) -> Iterator[Family]:
    """The plant file's own path comes first."""
    place, period = list(plant.brands).index(brand), like.model.period
    path, box = valve_path(plant, brand), limits.box(plant, brand)
    edge = box.strong_edge(path)
    groups = [("ms", limits.ms, 1.0, [path]), ("box", BOX_MS, box.weakest, edge)]
    if limits.robust:
        groups.append(("ms", limits.ms, box.weakest, edge))
    if brand in limits.trust.brands:
        widened = limits.widened(path, brand)
        groups.append(("intervals", limits.ms_over_intervals(brand), widened.weakest, widened.corners(path)))
    latest = replace(path, delay=max(one.delay for *_, paths in groups for one in paths))
    if limits.is_plain(plant):
        fine = grid_for(plant, latest, period, extra_delay=path.response_time).omega
    else:
        fine = _by_ratio(latest, period)
    for limit, ms, weakest, paths in groups:
        on_grid, on_fine_grid = (
            np.array([sampled_response(plant, one, omega, period) for one in paths])
            for omega in (like.model.paths[place].omega, fine)
        )
        yield Family(limit, place, ms, weakest, on_grid, np.exp(-1j * fine * period), on_fine_grid)


def _by_ratio(path: ProcessPath, period: float) -> Floats:
    """Frequencies at an even ratio, and then at an even step that follows the delay's turning phase."""
    lowest, nyquist = 1e-3 / (path.response_time + period), math.pi / period
    ratios = np.geomspace(lowest, nyquist, round(LINES_A_DECADE * math.log10(nyquist / lowest)))
    return np.union1d(ratios, np.linspace(0, nyquist, round(4 * path.delay / period) + 2)[1:])
