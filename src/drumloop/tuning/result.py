"""A tuning, checked beside its baselines on seeds that it was not tuned on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any, NamedTuple

from drumloop.analysis.box import Box
from drumloop.analysis.margins import Margins, loop_through, on_plant, valve_path, worst, worst_in
from drumloop.analysis.quality import BatchRules
from drumloop.comparison.outcomes import Outcome, run_scenarios
from drumloop.control.controller import Controller
from drumloop.control.pid import PidSettings
from drumloop.control.settings import ControllerSettings
from drumloop.results import Figure, Result, Summary, TextTable
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.simulation.settling import settled
from drumloop.tuning.knobs import PER_BRAND, with_values
from drumloop.tuning.limits import BOX_MS, WIDENING, Limits, Robustness
from drumloop.tuning.rules import by_rules
from drumloop.tuning.tuner import Tuner

CHECK_SEEDS = 20
TUNED, PRESENT = "tuned", "present"
_LIMITS = {
    "ms": "the limit on Ms",
    "travel": "the limit on travel",
    "box": "stability over the box",
    "intervals": "the model's intervals",
    "noise": "the probe's noise",
}
_SHOWN = (*PER_BRAND, "limit", "smoothing", "move_penalty", "drift")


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
    outside_limits: frozenset[str]  # the candidates that break one
    binding: tuple[str, ...]  # the limits that hold the result back: "ms", "travel", "box", "intervals", "noise"
    problem: str | None  # which limit could not be met, if any
    candidates: Mapping[str, Candidate]  # the tuned controller, the present one, and each rule
    outcomes: tuple[Outcome, ...]  # of the candidates
    other_brands: tuple[Outcome, ...]  # tuned against present, on a schedule's other brands

    @property
    def values(self) -> Mapping[str, float]:
        return self.candidates[TUNED].values

    def __getattr__(self, name: str) -> float:
        if name not in _SHOWN or name not in self.values:
            raise AttributeError(f"This tuning has no {name!r}.")
        return self.values[name]

    def __repr__(self) -> str:
        return f"Tuning({', '.join(f'{name}={value:g}' for name, value in self.values.items())}, ms={self.ms:.3f})"

    @property
    def passed(self) -> bool:
        return self.problem is None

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
        candidates = {name: one._asdict() for name, one in self.candidates.items()}
        details = {"limits": limits, "brands": brands, "candidates": candidates, "simulated": True}
        if self.least_gain:
            details["least_gain"] = self.least_gain
        return {
            **self.limits.trust.data(),
            **self.values,
            **self._values("period", "ms", "binding", "problem"),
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
            self._against(PRESENT, "the present settings"),
            f"Ms {where} is {self.ms:.2f} at a period of {self.period:g} s; the limit is {self.limits.ms:g}.",
            f"Least margins: gain {nominal.gain:.2f}, phase {nominal.phase:.0f} degrees, delay {nominal.delay:.3g} s.",
            f"Over {self._box()} it " + (f"is stable, with Ms at most {box.ms:.2f}." if box.stable else "is UNSTABLE."),
        ]
        if self.least_gain:
            lines.append(
                f"It is also unstable below {self.least_gain:.0%} of the plant's gain, so a valve that saturates for "
                "long can make it swing."
            )
        lines += map(self._over_intervals, self.interval_ms)
        if self.noise_price > 1:
            lines.append(
                f"With a quiet probe, stronger gains would lower a load's IAE by {1 - 1 / self.noise_price:.0%}. "
                "With this one they did worse."
            )
        if self.keeps_quick and self._ratio(PRESENT, "travel") > 2:
            lines.append("For a calmer valve, give --travel or --pi.")
        if self.problem:
            lines.insert(0, self.problem)
        elif self.binding:
            lines.append(f"What holds it back: {' and '.join(_LIMITS[name] for name in self.binding)}.")
        rules = [name for name in self.candidates if name not in (TUNED, PRESENT) and name not in self.outside_limits]
        return lines + [self._against(name, name) for name in rules if self._ratio(name, "iae") > 1]

    def _ratio(self, name: str, score: str) -> float:
        """The tuned controller's score over another's, across the scenarios."""
        own, other = (getattr(self.candidates[one], score).values() for one in (TUNED, name))
        return geometric_mean(a / b if a and b else 1.0 for a, b in zip(own, other, strict=True))

    def _over_intervals(self, brand: str) -> str:
        verdict = self.limits.trust.brands[brand].evidence.verdict
        whose = f"brand {brand}" if len(self.brands) > 1 else "the model"
        ms, limit = self.interval_ms[brand], self.limits.ms_over_intervals(brand)
        found = f"Ms is at most {ms:.2f}; the limit there is {limit:.3g}."
        if verdict == "good":
            return f"Over the intervals of {whose}, {found}"
        widened = f"{WIDENING[verdict]:g} times its intervals or more"
        return f"The gains are cautious, since {whose} is {verdict}. Over {widened}, {found}"

    def _against(self, name: str, label: str) -> str:
        iae, travel = (_change(self._ratio(name, score)) for score in ("iae", "travel"))
        excuse = " (outside the limits)" if name in self.outside_limits else ""
        return f"Against {label}{excuse}, on {CHECK_SEEDS} fresh seeds, the IAE is {iae} and the travel {travel}."

    def _box(self) -> str:
        box, *others = set(self.boxes.values())
        ranges = "gains of {:.3g} to {:.3g} and delays of {:.3g} to {:.3g} s".format(*box.gain, *box.delay)
        lags = ", with the lags anywhere in their intervals," if self.interval_ms else ""
        return ("each brand's box of gain and delay" if others else ranges) + lags


def _change(ratio: float) -> str:
    if abs(ratio - 1) < 0.005:
        return "the same"
    return f"{abs(ratio - 1):.0%} {'higher' if ratio > 1 else 'lower'}"


def checked(tuner: Tuner) -> Tuning:
    plant, limits = tuner.plant, tuner.limits
    settings, finds = tuner.tuned
    named = {TUNED: settings, PRESENT: tuner.present.model.settings, **_baselines(tuner, settings)}
    controllers = {name: tuner.build(one.model_copy(update={"name": name})) for name, one in named.items()}
    tuned, first = controllers[TUNED], next(iter(plant.brands))
    robustness = Robustness(plant, list(plant.brands), limits, tuned)
    outcomes = _compared(plant, tuner.scenarios, list(controllers.values()))
    other_brands = _compared(plant, _on_other_brands(tuner), [tuned, controllers[PRESENT]])
    candidates = {
        name: Candidate(
            _values(controller, first),
            robustness.ms(controller),
            math.isfinite(robustness.ms(controller, "box")),
            {one.scenario.name: one.mean(name).iae for one in outcomes},
            {one.scenario.name: one.mean(name).travel for one in outcomes},
        )
        for name, controller in controllers.items()
    }
    boxes = {brand: limits.box(plant, brand) for brand in plant.brands}
    box_margins = {brand: worst_in(box, tuned, plant, brand) for brand, box in boxes.items()}
    travel, busiest = max((one.mean(TUNED).travel, one.scenario.name) for one in outcomes + other_brands)
    ms, box_ms = candidates[TUNED].ms, max(one.ms for one in box_margins.values())
    binds = {"ms": ms > 0.99 * limits.ms, "travel": limits.travel and travel > 0.8 * limits.travel}
    binds["box"] = box_ms > 0.9 * BOX_MS
    strain = robustness.strain(tuned, "intervals")
    binds["intervals"] = strain > 0.99
    noise_price = max(one.noise_price for one in finds)
    binds["noise"] = noise_price > 1
    outside = [
        name
        for name, one in candidates.items()
        if not _keeps_limits(one, limits) or robustness.strain(controllers[name], "intervals") > 1
    ]
    return Tuning(
        plant=plant,
        settings=settings.model_copy(update={"name": TUNED}),
        period=tuned.model.period,
        limits=limits,
        brands={brand: _values(tuned, brand) for brand in plant.brands},
        ms=ms,
        margins=on_plant(tuned, plant),
        boxes=boxes,
        box_margins=box_margins,
        interval_ms={
            brand: Robustness(plant, [brand], limits, tuned).ms(tuned, "intervals") for brand in limits.trust.brands
        },
        least_gain=max(loop_through(tuned, plant, brand).least_gain() for brand in plant.brands) * math.isfinite(ms),
        keeps_quick=tuner.keeps_quick,
        noise_price=noise_price,
        outside_limits=frozenset(outside),
        binding=tuple(name for name in binds if binds[name]),
        problem=_problem(limits, ms, box_ms, strain, travel, busiest),
        candidates=candidates,
        outcomes=outcomes,
        other_brands=other_brands,
    )


def _keeps_limits(candidate: Candidate, limits: Limits) -> bool:
    travels_too_far = limits.travel and max(candidate.travel.values()) > limits.travel
    return candidate.ms <= limits.ms and candidate.stable_over_box and not travels_too_far


def _problem(limits: Limits, ms: float, box_ms: float, strain: float, travel: float, busiest: str) -> str | None:
    if ms > limits.ms:
        mend = "The predictor is too far from the plant file: use the two from one log."
        return f"The limit on Ms cannot be met: the least found is {ms:.3g}, over {limits.ms:g}. {mend}"
    if not math.isfinite(box_ms):
        return "No setting is stable over the whole box. Narrow it with --gain-range or --delay-range."
    if strain > 1:
        return "No setting keeps Ms within its limit over the model's intervals. Identify a better model, or tune pid."
    if limits.travel is not None and travel > limits.travel:
        return (
            f"The limit on valve travel cannot be met: the calmest setting found that still controls travels "
            f"{travel:.4g} in {busiest}, over {limits.travel:g}. Raise --travel to {1.05 * travel:.3g} or more."
        )
    return None


def _baselines(tuner: Tuner, tuned: Any) -> dict[str, Any]:
    """Each rule's gains in the present controller, or in a plain PID where that is of another kind."""
    plant, present = tuner.plant, tuner.present.model.settings
    shared = {name: getattr(tuned, name) for name in ("period", "low", "high", "transition", "guard")}
    frame = present if tuned.feedback_is_pid else PidSettings(kind="pid", **shared)
    baselines: dict[str, Any] = {}
    for brand in tuner.groups:
        path = valve_path(plant, brand or next(iter(plant.brands)))
        pi_only = tuner.pi_only and tuned.feedback_is_pid
        for name, gains in by_rules(path, plant.outlet.lag, tuned.period, pi_only).items():
            so_far = baselines.get(name, frame.model_copy(update={"brands": {}}))
            baselines[name] = with_values(so_far, gains._asdict(), brand)
    return baselines


def _on_other_brands(tuner: Tuner) -> list[Scenario]:
    return [
        one.model_copy(update={"name": f"{one.name}, brand {brand}"})
        for brand in tuner.groups
        for one, written in zip(tuner.scenarios_for(brand), tuner.scenarios, strict=True)
        if one is not written and brand != (written.brand or tuner.groups[0])
    ]


def _compared(plant: Plant, scenarios: Sequence[Scenario], controllers: list[Controller]) -> tuple[Outcome, ...]:
    """For as long as the first takes to settle. An unstable baseline would stretch the runs without end."""
    fixed = [settled(one, plant, controllers[:1]).model_copy(update={"until_settled": False}) for one in scenarios]
    return run_scenarios(plant, fixed, controllers, CHECK_SEEDS, BatchRules.of(plant)) if fixed else ()


def _values(controller: Controller, brand: str) -> dict[str, float]:
    resolved = {**controller.resolved, **controller.resolved["brands"][brand]}
    return {name: resolved[name] for name in _SHOWN if name in resolved}
