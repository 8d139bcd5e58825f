"""Which controller to use, by how much it wins, where it loses, and what a failed probe does to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Floats
from drumloop.comparison.limits import Finding
from drumloop.comparison.outcomes import Outcome, half_interval
from drumloop.models.recipe import OUTLET
from drumloop.simulation.scenario import Fault, Manual, Stop

TOO_CLOSE = 0.02  # a smaller lead is no reason to choose
FOR_SIMPLICITY = 0.05  # the most that a simpler controller may trail by, however few the seeds
NEAR = 0.25  # within this lead, a calmer valve may be worth the error


@dataclass(frozen=True)
class Lead:
    """How much lower one controller's IAE is than another's, as a share of the other's, on the same seeds."""

    winner: str
    over: str
    share: float
    interval: float

    @property
    def is_clear(self) -> bool:
        return self.share > TOO_CLOSE and not self.interval >= self.share


@dataclass(frozen=True)
class FaultCost:
    scenario: str
    drift: float | None  # its size, where the fault is nothing but a slow error of the outlet probe
    out_of_band: float
    alarmed: bool
    least_out_of_band: float  # of any controller


@dataclass(frozen=True)
class Verdict:
    best: str  # of those with the fewest flaws; never the old one
    judged_on: tuple[str, ...]
    out_of_band: Mapping[str, float]  # per brand
    leads: tuple[Lead, ...]  # over each of the others, the strongest rival first
    level: tuple[str, ...]  # the others with no more flaws that it does not clearly beat
    calmest: str  # of those and any that come near them, by the valve's travel
    is_stable: bool
    keep_old: bool  # the old one meets the limits, and no new one that does is clearly better
    worse_than_old: tuple[str, ...]  # the brands on which the old one clearly beats it
    misses: Mapping[str, tuple[Finding, ...]]  # per controller
    exceptions: Mapping[tuple[str, str], Lead]  # each scenario and brand on which another controller clearly beats it
    faults: tuple[FaultCost, ...]

    @property
    def is_fit(self) -> bool:
        return self.is_stable and not self.misses[self.best]

    def lead_over(self, name: str) -> Lead:
        return next(one for one in self.leads if one.over == name)


def deciding(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The line spends its days in healthy, unbroken production, so those scenarios decide wherever there are any."""
    healthy = [one for one in outcomes if not one.has(Fault)]
    production = [one for one in healthy if one.scenario.wander]
    return [one for one in production if not one.has(Stop, Manual)] or production or healthy or list(outcomes)


class Flaws(NamedTuple):
    """What counts against a controller before its error does, the gravest first."""

    is_unstable: bool
    misses: int
    is_worse_than_old: bool  # on some brand
    is_double: bool  # of a linear controller that ran too

    @property
    def is_unfit(self) -> bool:
        return self.is_unstable or self.misses > 0


def judge(
    outcomes: Sequence[Outcome],
    simplest_first: list[str],
    findings: Sequence[Finding],
    unstable: list[str],
    doubles: list[str],
    old: str | None,
) -> Verdict:
    judged = deciding(outcomes)
    brands = dict.fromkeys(one.brand for one in judged)
    by_brand = {brand: [one for one in judged if one.brand == brand] for brand in brands}
    ranked = sorted(simplest_first, key=lambda name: round(_relative_iae(judged, name).mean(), 3))
    misses = {name: tuple(one for one in findings if one.controller == name and not one.passed) for name in ranked}
    losses = {
        name: tuple(brand for brand, own in by_brand.items() if old and lead(own, old, name).is_clear)
        for name in ranked
    }
    flaws = {name: Flaws(name in unstable, len(misses[name]), bool(losses[name]), name in doubles) for name in ranked}
    fewest = min(flaws[name] for name in ranked if name != old)
    eligible = [name for name in ranked if name != old and flaws[name] == fewest]
    best = min(_equals(judged, eligible), key=simplest_first.index)
    leads = tuple(lead(judged, best, other) for other in ranked if other != best)
    level = [one.over for one in leads if one.over in eligible and not one.is_clear]
    near = [one.over for one in leads if one.over in eligible and one.share < NEAR]
    rivals = [name for name in ranked if name == best or name not in doubles]
    winners = {
        (one.scenario.name, one.brand): lead([one], min(rivals, key=lambda name: one.mean(name).iae), best)
        for one in outcomes
    }
    keep_old = False
    if old is not None and not flaws[old].is_unfit:
        keep_old = fewest.is_unfit or fewest.is_worse_than_old or not lead(judged, best, old).is_clear
    return Verdict(
        best=best,
        judged_on=tuple(dict.fromkeys(one.scenario.name for one in judged)),
        out_of_band={
            brand: float(np.mean([one.mean(best).out_of_band for one in own])) for brand, own in by_brand.items()
        },
        leads=leads,
        level=tuple(level),
        calmest=min([best, *level, *near], key=lambda name: sum(one.mean(name).travel for one in judged)),
        is_stable=best not in unstable,
        keep_old=keep_old,
        worse_than_old=losses[best],
        misses=misses,
        exceptions={case: one for case, one in winners.items() if one.is_clear},
        faults=tuple(_fault_cost(one, best) for one in outcomes if one.has(Fault)),
    )


def _equals(judged: Sequence[Outcome], ranked: list[str]) -> list[str]:
    """The first, and those that are too close to it to call."""
    leads = [lead(judged, ranked[0], other) for other in ranked]
    return [one.over for one in leads if not one.is_clear and one.share < FOR_SIMPLICITY]


def lead(outcomes: Sequence[Outcome], winner: str, over: str) -> Lead:
    """The interval is that of a ratio of paired means, to first order."""
    ours, theirs = _relative_iae(outcomes, winner), _relative_iae(outcomes, over)
    ratio = ours.mean() / theirs.mean()
    return Lead(winner, over, float(1 - ratio), float(half_interval(ours - ratio * theirs) / theirs.mean()))


def _relative_iae(outcomes: Sequence[Outcome], name: str) -> Floats:
    """Per seed, with each scenario in units of its best controller so that all of them count alike."""
    floor = 1e-9  # so that controllers with no error at all come out level
    scaled = [
        (one.seeds(name, "iae") + floor) / (min(one.mean(other).iae for other in one.by_seed) + floor)
        for one in outcomes
    ]
    return np.asarray(np.mean(scaled, axis=0))


def _fault_cost(outcome: Outcome, name: str) -> FaultCost:
    faults = [event for event in outcome.scenario.events if isinstance(event, Fault)]
    drifts = [one.size for one in faults if one.kind == "drift" and one.signal == OUTLET and one.size is not None]
    return FaultCost(
        outcome.scenario.name,
        sum(drifts) if len(drifts) == len(faults) else None,
        outcome.mean(name).out_of_band,
        bool(np.mean(outcome.seeds(name, "alarms") > 0) > 0.5),
        min(outcome.mean(other).out_of_band for other in outcome.by_seed),
    )
