"""A tuning's result, and what it says."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any, NamedTuple

from drumloop.analysis.box import Box
from drumloop.analysis.margins import Margins, worst
from drumloop.comparison.outcomes import Outcome
from drumloop.control.settings import ControllerSettings
from drumloop.results import Figure, Result, Summary, TextTable
from drumloop.simulation.plant import Plant
from drumloop.tuning.knobs import PER_BRAND
from drumloop.tuning.limits import WIDENING, Limits
from drumloop.tuning.present import WORTH_RETUNING

CHECK_SEEDS = 20
TUNED, PRESENT = "tuned", "present"
SEARCHED = "searched"  # what the search found, where the present settings are kept
_LIMITS = {
    "ms": "the limit on Ms",
    "travel": "the limit on travel",
    "box": "stability over the box",
    "intervals": "the model's intervals",
    "noise": "the probe's noise",
}
SHOWN = (*PER_BRAND, "reading_filter", "limit", "smoothing", "move_penalty", "drift")


class Candidate(NamedTuple):
    """The tuned controller or a baseline."""

    values: Mapping[str, float]  # the first brand's
    ms: float
    stable_over_box: bool
    iae: Mapping[str, float]  # per scenario, on fresh seeds
    travel: Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Tuning(Result):
    """`settings` goes wherever a controller does. Each tuned value of the first brand is an attribute, as in `.kp`."""

    plant: Plant
    settings: ControllerSettings
    period: float
    limits: Limits
    brands: Mapping[str, Mapping[str, float]]  # each one's values
    ms: float  # the largest on the plant file, and over the box if that was asked for
    margins: Mapping[str, Margins]  # per brand
    boxes: Mapping[str, Box]
    box_margins: Mapping[str, Margins]
    interval_ms: Mapping[str, float]  # the largest over each identified brand's widened intervals
    least_gain: float  # the share of the plant's gain below which the loop is unstable, or 0
    keeps_quick: bool  # whether it was held near the least load IAE without noise
    noise_price: float  # above 1 where the probe's noise forbade a quicker loop: the load IAE over that loop's
    calm_travel: float | None  # that of settings with a clearly lower IAE in the probe's noise, but a higher peak
    is_running: bool  # whether the present settings are the user's own
    by_production: bool  # whether the plant's own disturbances decide, and not the made-up steps
    why_kept: tuple[str, ...]  # sentences, where the present settings are kept
    outside_limits: frozenset[str]  # the candidates that break one
    binding: tuple[str, ...]  # the limits that hold the result back: "ms", "travel", "box", "intervals", "noise"
    problem: str | None  # which limit could not be met, if any
    candidates: Mapping[str, Candidate]  # the tuned controller, the present one, and each rule
    outcomes: tuple[Outcome, ...]  # of the candidates
    other_brands: tuple[Outcome, ...]  # tuned against present, on the other brands

    @property
    def values(self) -> Mapping[str, float]:
        return self.candidates[TUNED].values

    def __getattr__(self, name: str) -> float:
        if name not in SHOWN or name not in self.values:
            raise AttributeError(f"This tuning has no {name!r}.")
        return self.values[name]

    def __repr__(self) -> str:
        return f"Tuning({', '.join(f'{name}={value:g}' for name, value in self.values.items())}, ms={self.ms:.3f})"

    @property
    def passed(self) -> bool:
        return self.problem is None

    @property
    def kept(self) -> bool:
        """Whether `settings` are the present ones, since no others were surely better."""
        return bool(self.why_kept)

    def _table(self) -> Any:
        """A row per candidate and scenario."""
        return (
            {"candidate": name, "scenario": scenario, "iae": iae, "travel": one.travel[scenario], "ms": one.ms}
            for name, one in self.candidates.items()
            for scenario, iae in one.iae.items()
        )

    def plot(self, scenario: int = 0) -> Figure:
        """The tuned controller beside the present one, in the scenario at this position."""
        from drumloop.runs.plot import runs_figure

        excerpt = self.outcomes[scenario].excerpt
        outlets = {name: excerpt.outlet[name] for name in (TUNED, PRESENT)}
        return runs_figure(replace(excerpt, outlet=outlets), self.plant.recipe)

    def _data(self) -> Mapping[str, Any]:
        brands: dict[str, dict[str, Any]] = {
            brand: {
                **values,
                "margins": self.margins[brand]._asdict(),
                "box": self.boxes[brand].to_dict(),
                "box_margins": self.box_margins[brand]._asdict(),
            }
            for brand, values in self.brands.items()
        }
        for brand, ms in self.interval_ms.items():
            brands[brand]["interval_ms"] = ms
        limits = {"ms": self.limits.ms, "travel": self.limits.travel, "robust": self.limits.robust}
        limits["travel_factor"] = self.limits.travel_factor
        candidates = {name: one._asdict() for name, one in self.candidates.items()}
        details = {"limits": limits, "brands": brands, "candidates": candidates, "simulated": True}
        if self.least_gain:
            details["least_gain"] = self.least_gain
        return {
            **self.limits.trust.data(),
            **self.values,
            **self._values("period", "ms", "binding", "problem", "kept"),
            "verdict": self.sentences(),
            **details,
        }

    def _summary(self) -> Summary:
        is_one_set = all(own == self.values for own in self.brands.values())
        brands = {"all": self.values} if is_one_set else self.brands
        candidates = self.candidates.values()
        yield from self.limits.trust.summary()
        yield TextTable(["Brand", *self.values], [[brand, *own.values()] for brand, own in brands.items()])
        rows = [[f"IAE, {name}", *(one.iae[name] for one in candidates)] for name in self.candidates[TUNED].iae]
        rows.append(["Most travel", *(max(one.travel.values()) for one in candidates)])
        rows.append(["Ms", *(one.ms if math.isfinite(one.ms) else "unstable" for one in candidates)])
        yield ""
        yield TextTable(["Simulated", *self.candidates], rows)
        yield from ("", *self.sentences(), "")
        if not self.files.get("out"):
            yield "No controller file was written." + (" Name one with --out." if self.passed else "")
        if not self.files.get("report"):
            yield "For margins and plots, add --report tuning.html"

    def sentences(self) -> list[str]:
        nominal, box = worst(self.margins.values()), worst(self.box_margins.values())
        where = "over the box" if self.limits.robust else "on the plant file"
        lines = [
            *(self.why_kept or self._against_present()),
            f"Ms {where} is {self.ms:.2f} at a period of {self.period:g} s; the limit is {self.limits.ms:g}.",
            f"Least margins: gain {nominal.gain:.2f}, phase {nominal.phase:.0f} degrees, delay {nominal.delay:.3g} s.",
            f"Over {self._box()} it " + (f"is stable, with Ms at most {box.ms:.2f}." if box.stable else "is UNSTABLE."),
        ]
        if self.least_gain:
            lines.append(
                f"It is also unstable below {self.least_gain:.0%} of the plant's gain, so a valve that saturates for "
                "long can make it swing."
            )
        if not self.kept:
            lines += map(self._over_intervals, self.interval_ms)
        if self.noise_price > 1:
            lines.append(
                f"With a quiet probe, stronger gains would lower a load's IAE by {1 - 1 / self.noise_price:.0%}. "
                "With this one they did worse."
            )
        if self.calm_travel:
            lines.append(
                "The probe's noise moves the valve a great deal, and adds to the IAE. That may suit a heater. For a "
                f"valve, give --travel {self.calm_travel:.3g}, which lets a load take the outlet farther."
            )
        elif self.keeps_quick and score_ratio(self.outcomes, PRESENT, "travel") > 2:
            lines.append("For a calmer valve, give --travel or --pi.")
        if self.problem:
            lines.insert(0, self.problem)
        elif self.binding:
            lines.append(f"What holds it back: {' and '.join(_LIMITS[name] for name in self.binding)}.")
        if "travel" in self.binding and self.limits.travel_factor:
            lines.append(f"The valve may travel {self.limits.travel_factor:g} times as far as now. See --travel.")
        deciding = self._deciding(self.outcomes)
        for name in () if self.kept else self.candidates:
            if name not in (TUNED, PRESENT, *self.outside_limits) and score_ratio(deciding, name, "iae") > 1:
                lines.append(f"Against {name}, {_changes(deciding, name)}.")
        return lines

    def _deciding(self, outcomes: Sequence[Outcome]) -> list[Outcome]:
        return [one for one in outcomes if one.scenario.wander or not self.by_production]

    def _against_present(self) -> Iterator[str]:
        everywhere = self.outcomes + self.other_brands
        deciding = self._deciding(everywhere)
        label = "the present settings" if self.is_running else "the default design"
        excuse = " (outside the limits)" if PRESENT in self.outside_limits else ""
        where = "under the plant's own disturbances" if self.by_production else f"on {CHECK_SEEDS} fresh seeds"
        yield f"Against {label}{excuse}, {where}, {_changes(deciding, PRESENT)}."
        if score_ratio(deciding, PRESENT, "iae") > 1 - WORTH_RETUNING:
            yield f"Retuning gains under {WORTH_RETUNING:.0%}{' there' * self.by_production}."
        if steps := [one for one in everywhere if one not in deciding]:
            yield f"After made-up steps, {_changes(steps, PRESENT)}."

    def _over_intervals(self, brand: str) -> str:
        verdict = self.limits.trust.brands[brand].evidence.verdict
        whose = f"brand {brand}" if len(self.brands) > 1 else "the model"
        ms, limit = self.interval_ms[brand], self.limits.ms_over_intervals(brand)
        found = f"Ms is at most {ms:.2f}; the limit there is {limit:.3g}."
        if verdict == "good":
            return f"Over {WIDENING[verdict]:g} times the intervals of {whose}, {found}"
        widened = f"{WIDENING[verdict]:g} times its intervals or more"
        return f"The gains are cautious, since {whose} is {verdict}. Over {widened}, {found}"

    def _box(self) -> str:
        box, *others = set(self.boxes.values())
        ranges = "gains of {:.3g} to {:.3g} and delays of {:.3g} to {:.3g} s".format(*box.gain, *box.delay)
        lags = ", with the lags anywhere in their intervals," if self.interval_ms else ""
        return ("each brand's box of gain and delay" if others else ranges) + lags


def score_ratio(outcomes: Sequence[Outcome], name: str, score: str) -> float:
    """The tuned controller's score over another's, across the scenarios."""
    pairs = [(getattr(one.mean(TUNED), score), getattr(one.mean(name), score)) for one in outcomes]
    return geometric_mean(own / other if own and other else 1.0 for own, other in pairs)


def _changes(outcomes: Sequence[Outcome], name: str) -> str:
    """A spread says little of a step."""
    iae, spread, travel = (change(score_ratio(outcomes, name, score)) for score in ("iae", "std", "travel"))
    if all(one.scenario.wander for one in outcomes):
        return f"the IAE is {iae}, the spread {spread} and the travel {travel}"
    return f"the IAE is {iae} and the travel {travel}"


def change(ratio: float) -> str:
    if abs(ratio - 1) < 0.005:
        return "the same"
    if ratio >= 2:
        return f"{ratio:.1f} times as high"
    return f"{abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'}"
