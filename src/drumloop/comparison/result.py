"""A comparison with its verdict, the user's limits and its robustness: all that a signature rests on."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from drumloop.analysis.box import Box
from drumloop.analysis.margins import Margins, loop_through, ms_in, ms_of, on_plant, worst
from drumloop.analysis.quality import BatchRules
from drumloop.analysis.trust import Trust
from drumloop.comparison.limits import Finding, Limit, find
from drumloop.comparison.outcomes import Outcome, is_production
from drumloop.comparison.tables import overview
from drumloop.comparison.text import brand_note, sentences
from drumloop.comparison.verdict import Verdict, deciding, judge
from drumloop.control.controller import Controller
from drumloop.control.settings import ControllerSettings
from drumloop.errors import InputError, suggest
from drumloop.pages.words import Words
from drumloop.results import Figure, Result, Summary, TextTable
from drumloop.simulation.plant import Plant
from drumloop.sweeps.result import Sweep
from drumloop.sweeps.running import run_sweep
from drumloop.sweeps.uncertainty import Uncertainty

Rows = tuple[Mapping[str, Any], ...]

LINEAR_KINDS = {"elman-ff": "pid-ff", "elman-mpc": "linear-mpc"}  # what each amounts to without its network


@dataclass(frozen=True, eq=False)
class Robustness:
    """Per controller. Margins are the worst brand's, and a user's Python controller has none."""

    margins: Mapping[str, Margins]  # on the plant file
    box: Box  # the first brand's
    box_ms: Mapping[str, float]  # the largest anywhere in it
    sweeps: Mapping[str, Sweep]  # empty where no runs were asked for
    swept: Outcome  # whose scenario they ran

    @property
    def rows(self) -> list[dict[str, Any]]:
        rows: dict[str, dict[str, Any]] = {name: {"controller": name} for name in (*self.sweeps, *self.margins)}
        for name, (gain, phase, delay, ms) in self.margins.items():
            rows[name] |= {"ms": ms, "gain_margin": gain, "phase_margin": phase, "delay_margin": delay}
            rows[name]["box_ms"] = self.box_ms[name]
        for name, sweep in self.sweeps.items():
            rows[name] |= {"median_iae": sweep.percentiles["iae"]["p50"], "worst_iae": sweep.largest.iae}
            rows[name] |= {"worst_peak": sweep.largest.peak, "left_band": sweep.left_band, "runs": sweep.runs}
        return list(rows.values())


@dataclass(frozen=True, eq=False)
class Comparison(Result):
    """Simulated scores. `results` has a row per scenario and controller, with the means over the seeds.

    Those rows are the first brand's, and `brands` maps each brand to its rows of production.
    Robustness is worked out when it is first asked for.
    """

    plant: Plant
    trust: Trust
    _built: Sequence[Controller]
    everywhere: tuple[Outcome, ...]  # each scenario as it is written, then production on the other brands
    seeds: int
    rules: BatchRules
    skipped: Mapping[str, str]  # each scenario that the plant cannot have, and why
    unsuited: Mapping[str, str]  # each controller that cannot work on it, and why
    limits: tuple[Limit, ...]
    old: str | None  # the controller that the line runs today
    runs: int  # of the robustness sweep
    lang: str

    def __repr__(self) -> str:
        return f"Comparison({len(self.controllers)} controllers, {len(self.outcomes)} scenarios, {self.seeds} seeds)"

    @cached_property
    def controllers(self) -> Mapping[str, Mapping[str, Any]]:
        """Each one's settings as they came out."""
        return {one.name: one.resolved for one in self._built}

    @property
    def predictor(self) -> Mapping[str, Any]:
        """Where it came from."""
        return self._built[0].model.learnt.provenance

    @cached_property
    def outcomes(self) -> tuple[Outcome, ...]:
        """Each scenario as it is written."""
        return self.everywhere[: len({one.scenario.name for one in self.everywhere})]

    @cached_property
    def results(self) -> Rows:
        return _score_rows(self.outcomes)

    @cached_property
    def quality(self) -> Rows:
        """The batch figures, in rows like those of `results`."""
        return _quality_rows(self.outcomes)

    @cached_property
    def brands(self) -> Mapping[str, Rows]:
        return {brand: _score_rows(self._production(brand)) for brand in self.plant.brands}

    @cached_property
    def brand_quality(self) -> Mapping[str, Rows]:
        """The batch figures, in rows like those of `brands`."""
        return {brand: _quality_rows(self._production(brand)) for brand in self.plant.brands}

    def _production(self, brand: str) -> list[Outcome]:
        return [one for one in self.everywhere if one.brand == brand and is_production(one.scenario)]

    @cached_property
    def without_network(self) -> Mapping[str, str]:
        """Each Elman controller whose predictor kept no network, and the linear kind that it then amounts to."""
        kinds = {one.name: one.resolved["kind"] for one in self._built if not one.model.learnt.has_network}
        return {name: LINEAR_KINDS[kind] for name, kind in kinds.items() if kind in LINEAR_KINDS}

    @property
    def recommended(self) -> str:
        """The one that the verdict and the sign-off name: the best new one, or the old one if that is to stay."""
        return self.old if self.old and self.verdict.keep_old else self.verdict.best

    def kind_of(self, controller: str) -> type[ControllerSettings]:
        return ControllerSettings.kinds[self.controllers[controller]["kind"]]

    @property
    def _with_loop(self) -> list[Controller]:
        """Those whose feedback is known, and not zero."""
        return [one for one in self._built if any(map(np.any, one.feedback))]

    @cached_property
    def ms(self) -> Mapping[str, float]:
        """On the plant file, for the worst brand. A controller without a known feedback has none."""
        return {one.name: ms_of(one, self.plant) for one in self._with_loop}

    @cached_property
    def robustness(self) -> Robustness:
        swept = deciding(self.outcomes)[0]
        plant, scenario = self.plant, swept.scenario
        uncertainty = Uncertainty.of(plant, scenario, self.trust)
        sweeps = run_sweep(plant, self.trust, scenario, self._built, self.runs, uncertainty) if self.runs else []
        boxes = {brand: Box.around(plant, brand, self.trust.brands.get(brand)) for brand in plant.brands}
        return Robustness(
            {one.name: worst(on_plant(one, plant).values()) for one in self._with_loop},
            next(iter(boxes.values())),
            {one.name: max(ms_in(box, one, plant, brand) for brand, box in boxes.items()) for one in self._with_loop},
            {one.controller: one for one in sweeps},
            swept,
        )

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """One per limit and controller."""
        return find(self.everywhere, self.limits, self.ms)

    @cached_property
    def verdict(self) -> Verdict:
        # Stability is asked of every brand of the plant file, which the scenarios need not have run.
        unstable = [
            one.name
            for one in self._built
            if one.feedback and not all(loop_through(one, self.plant, brand).stable for brand in self.plant.brands)
        ]
        simplest_first = sorted(self.controllers, key=lambda name: self.kind_of(name).complexity)
        kinds = [one["kind"] for one in self.controllers.values()]
        doubles = [name for name, linear in self.without_network.items() if linear in kinds]
        return judge(self.everywhere, simplest_first, self.findings, unstable, doubles, self.old)

    @property
    def meets_limits(self) -> bool:
        """Whether a stable controller other than the old one meets every limit. True where none were set."""
        return not self.limits or self.verdict.is_fit

    @property
    def passed(self) -> bool:
        return self.meets_limits and self.trust.allows_sign_off

    @cached_property
    def fingerprint(self) -> str:
        """Of the settings and the scores. It ties a signed sheet to its files."""
        scenarios = [one.scenario.model_dump() for one in self.outcomes]
        rows = _score_rows(self.everywhere)
        scores = [f"{value:.5g}" for row in rows for value in row.values() if isinstance(value, float)]
        settings = [self.plant.model_dump(), scenarios, self.controllers, self.rules, self.limits, self.old]
        settings += self.trust.data().values()
        return hashlib.sha256(json.dumps([settings, scores], default=str).encode()).hexdigest()[:12]

    def _table(self) -> Any:
        return self.results

    def plot(self, scenario: str | None = None) -> Figure:
        """The first seed of a scenario; by default, of the first one that the verdict rests on."""
        from drumloop.runs.plot import runs_figure

        outcomes = {one.scenario.name: one for one in self.outcomes}
        name = scenario or self.verdict.judged_on[0]
        if name not in outcomes:
            raise InputError(f"{name} is not among the scenarios run. {suggest(name, outcomes)}")
        return runs_figure(outcomes[name].excerpt, self.plant.recipe, Words(self.lang), self.verdict.best)

    def _data(self) -> Mapping[str, Any]:
        findings = [
            asdict(one.limit) | {key: getattr(one, key) for key in ("controller", "brand", "value", "passed")}
            for one in self.findings
        ]
        own = ("results", "brands", "passed", "old", "quality", "brand_quality", "fingerprint", "seeds", "skipped")
        judged: dict[str, Any] = {"best": self.verdict.best, "verdict": sentences(self, self.lang), "limits": findings}
        judged["recommended"] = self.recommended
        if self.without_network:
            judged["without_network"] = list(self.without_network)
        if self.unsuited:
            judged["unsuited"] = self.unsuited
        return self.trust.data() | self._values(*own) | judged | {"robustness": self.robustness.rows, "simulated": True}

    def _summary(self) -> Summary:
        yield from self.trust.summary(self.lang)
        yield from (f"Skipped {name}: {reason}" for name, reason in self.skipped.items())
        yield from (f"Skipped: {reason}" for reason in self.unsuited.values())
        groups = overview(self, Words()).groups.values()
        rows = [[name, *(cell.text for cell in cells)] for group in groups for name, cells in group.items()]
        yield TextTable(["Simulated IAE", *self.controllers], rows)
        yield from brand_note(self, Words())
        yield from ("", *sentences(self, self.lang), "")


def _rows(outcomes: Sequence[Outcome], figures: Callable[[Outcome, str], dict[str, float]]) -> Rows:
    return tuple(
        {"scenario": outcome.scenario.name, "controller": name, **figures(outcome, name), "brand": outcome.brand}
        for outcome in outcomes
        for name in outcome.by_seed
    )


def _score_rows(outcomes: Sequence[Outcome]) -> Rows:
    def scores(outcome: Outcome, name: str) -> dict[str, float]:
        intervals = {f"{key}_interval": value for key, value in outcome.interval(name)._asdict().items()}
        return outcome.mean(name)._asdict() | intervals

    return _rows(outcomes, scores)


def _quality_rows(outcomes: Sequence[Outcome]) -> Rows:
    return _rows(outcomes, lambda outcome, name: outcome.quality(name)._asdict())
