"""The quality figures that plants report per batch: of a simulation's true outlet, or of a log's reading."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from drumloop.arrays import Flags, Floats, Ints, runs
from drumloop.errors import InputError, suggest
from drumloop.models.recipe import STOPPED_BELOW, THROUGHPUT
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.plant import Plant

EMPTY, HEAD, STEADY, BREAK, TAIL = range(5)
RANGE_OVER_SIGMA = 1.128  # d2, for ranges of two
HIGHEST_INDEX = 999.0  # stands for a capability with no spread at all


class BatchRules(NamedTuple):
    """How a plant judges a batch."""

    below: float  # this and the next are the specification's distances from the setpoint
    above: float
    threshold: float  # the belt scale shows leaf from here up
    head: float  # seconds that are not steady after the leaf arrives
    tail: float  # and before it ends
    every: float  # seconds between the samples of the moving range

    @classmethod
    def of(cls, plant: Plant, given: Mapping[str, object] | None = None) -> Self:
        response = float(f"{plant.first.path.response_time:.1g}")
        flows = [brand.nominal.get(THROUGHPUT, 0.0) for brand in plant.recipe.brands.values()]
        rules = cls(plant.band, plant.band, STOPPED_BELOW * min(flows), 2 * response, 1.5 * response, response)
        for key, text in (given or {}).items():
            if (name := key.casefold()) not in cls._fields:
                raise InputError(f"--batch {key} is not a rule of batches. {suggest(key, cls._fields)}")
            rules = rules._replace(**{name: number_from(f"--batch {key}", text)})
        return rules


def number_from(option: str, text: object) -> float:
    try:
        if 0 <= (number := float(str(text))) < math.inf:
            return number
    except ValueError:
        pass
    raise InputError(f"{option} is {text!r}. Give a number from 0 up, with a point for decimals.")


class Quality(NamedTuple):
    """The first seven cover the steady samples, and are NaN without any. Masses are NaN without a belt scale."""

    mean: float
    sigma: float  # the overall standard deviation
    ppk: float  # on that
    cpk: float  # on the moving range
    pass_rate: float  # this and the next two are shares
    over: float
    under: float
    break_time: float
    mass: float  # in the throughput's unit times an hour: kg on the drum
    off_spec_mass: float  # head, tail and breaks included


def capability(values: Floats, low: float, high: float, stride: int = 1) -> tuple[float, float]:
    """Ppk and Cpk. The moving range is between values `stride` apart, and a NaN breaks it."""
    ranges = np.abs(values[stride:] - values[:-stride])
    ranges, kept = ranges[~np.isnan(ranges)], values[~np.isnan(values)]
    room = float(min(high - kept.mean(), kept.mean() - low))
    within = ranges.mean() / RANGE_OVER_SIGMA if len(ranges) else math.nan
    sigmas = np.maximum([kept.std(ddof=1), within], 1e-300)
    ppk, cpk = np.clip(room / (3 * sigmas), -HIGHEST_INDEX, HIGHEST_INDEX).tolist()
    return ppk, cpk


def off_spec_mass(error: Floats, masses: Floats, rules: BatchRules) -> float:
    return float(masses @ ((error > rules.above) | (error < -rules.below)))


def quality(
    outlet: Floats, error: Floats, steady: Flags, masses: Floats, rules: BatchRules, stride: int, break_time: float
) -> Quality:
    """`error` is the outlet less its setpoint, and `masses` is the product that left with each sample."""
    totals = float(break_time), float(masses.sum()), off_spec_mass(error, masses, rules)
    if np.count_nonzero(steady) < 2:
        return Quality._make([math.nan] * 7 + list(totals))
    ppk, cpk = capability(np.where(steady, error, np.nan), -rules.below, rules.above, stride)
    over, under = float(np.mean(error[steady] > rules.above)), float(np.mean(error[steady] < -rules.below))
    mean, sigma = float(outlet[steady].mean()), float(error[steady].std(ddof=1))
    return Quality(mean, sigma, ppk, cpk, 1 - over - under, over, under, *totals)


def phases(leaf: Flags, head: int, tail: int) -> Ints:
    """Label each sample. The `head` samples after a break, and the `tail` before it, belong to the break."""
    labels = np.full(len(leaf), EMPTY)
    spans = [(span.start, span.stop) for span in runs(leaf)]
    if spans:
        labels[spans[0][0] : spans[-1][1]] = BREAK
    for index, (start, stop) in enumerate(spans):
        # Leaf that is there at the first or last sample has no edge there.
        begins = min(start + head, stop) if start else 0
        ends = max(stop - tail, begins) if stop < len(leaf) else stop
        labels[begins:ends] = STEADY
        labels[start:begins] = BREAK if index else HEAD
        labels[ends:stop] = BREAK if index < len(spans) - 1 else TAIL
    return labels


class Batch:
    """The scored stretch of one seed, labelled once for every controller that meets it."""

    def __init__(self, conditions: Conditions, rules: BatchRules) -> None:
        timeline, weighed = conditions.timeline, THROUGHPUT in conditions.plant.signals
        self._rules = rules
        self._scored = slice(timeline.index(conditions.scenario.score_from), None)
        self._setpoint = conditions.setpoint[self._scored]
        flow = (conditions.outflow * conditions.has_leaf)[self._scored]
        leaf = flow > (rules.threshold if weighed else 0.0)
        labels = phases(leaf, timeline.index(rules.head), timeline.index(rules.tail))
        self._steady, self._stride = labels == STEADY, max(timeline.index(rules.every), 1)
        self._break_time = timeline.step * np.count_nonzero((labels == BREAK) & ~leaf)
        self._masses = flow * (timeline.step / 3600 if weighed else math.nan)

    def quality(self, outlet: Floats) -> Quality:
        outlet = outlet[self._scored]
        error = outlet - self._setpoint
        return quality(outlet, error, self._steady, self._masses, self._rules, self._stride, self._break_time)
