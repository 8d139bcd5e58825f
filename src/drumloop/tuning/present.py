"""What a tuning owes to the controller that the line runs today. That one is known to work, whatever the model says."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drumloop.analysis.margins import FRAGILE_MS, valve_path
from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.simulation.settling import settled
from drumloop.tuning.limits import Limits, Robustness
from drumloop.tuning.search import Trials
from drumloop.tuning.tuner import Tuner

WORTH_RETUNING = 0.05  # a smaller gain is within what an identified model gets wrong
SOUND_MS = 2.0  # a loop that is livelier on the model is no standard to go by
TOLERATED_LOSS = 0.01
# A loop whose integral could be this much quicker leaves offsets standing, and simulated production has none.
SLUGGISH, SLUGGISH_LOSS = 7.0, 0.1
CORNER_SEEDS = 6


def no_stricter_than(present: Controller, plant: Plant, limits: Limits) -> Limits:
    """Over a weak model's intervals, ask no more than the present settings give. More would only slow the loop."""
    proven = {}
    for brand, one in limits.trust.brands.items():
        if one.evidence.verdict != "good":
            robustness = Robustness(plant, [brand], replace(limits, robust=False), present)
            if robustness.ms(present) <= SOUND_MS:
                proven[brand] = min(robustness.ms(present, "intervals"), FRAGILE_MS)
    return replace(limits, proven_ms=proven)


class Benefit(NamedTuple):
    """The share of the present IAE that new settings save, in the scenarios that decide."""

    expected: float  # on the plant file
    least: float | None  # for the worst brand, at the worst corner of an identified model's widened intervals
    quickening: float  # the new integral gain over the present one, on the brand where that is least

    @property
    def is_sure(self) -> bool:
        if self.least is None:
            return self.expected > 0
        if self.quickening >= SLUGGISH:
            return self.expected >= -TOLERATED_LOSS and self.least >= -SLUGGISH_LOSS
        return self.expected >= WORTH_RETUNING and self.least >= -TOLERATED_LOSS


def quickening(found: Controller, present: Controller) -> float:
    """At the lowest frequency a feedback is in proportion to its integral gain."""
    return float(min(abs(new[0] / old[0]) for new, old in zip(found.feedback, present.feedback, strict=True)))


def least_saving(tuner: Tuner, found: Controller) -> float | None:
    """None where the plant was written by hand, and so has no intervals."""
    savings = []
    for brand in tuner.limits.trust.brands:
        for corner in _corners(tuner, found, brand):
            trials = Trials(tuner.plant, corner, 0, CORNER_SEEDS)
            savings.append(_saving(trials.means(found)[0], trials.means(tuner.present)[0]))
    return min(savings, default=None)


def _saving(new: Floats, old: Floats) -> float:
    return float(1 - np.exp(np.log(new / old).mean()))


def _corners(tuner: Tuner, found: Controller, brand: str) -> Iterator[list[Scenario]]:
    """The deciding scenarios, at each end of the gain with each end of the delay."""
    path = valve_path(tuner.plant, brand)
    box = tuner.limits.widened(path, brand)
    deciding = [settled(one, tuner.plant, [found]) for one in tuner.scenarios_for(brand) if tuner.decides(one)]
    for gain, delay in itertools.product(box.gain, box.delay):
        factors = {"gain": gain / path.gain, "delay": delay / path.delay if path.delay else 1.0}
        yield [one.model_copy(update={"mismatch": one.mismatch.model_copy(update=factors)}) for one in deciding]
