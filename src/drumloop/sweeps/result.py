"""A sweep's result."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import betaincinv

from drumloop.analysis.trust import Trust
from drumloop.arrays import Floats
from drumloop.results import Figure, Result, Summary, TextTable
from drumloop.simulation.metrics import Scores
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.sweeps.uncertainty import Draws

REPORT, RUNS, WORST_CASE = "report.html", "runs.csv", "worst-case.toml"
PERCENTILES = (1, 5, 25, 50, 75, 90, 95, 99)


@dataclass(frozen=True, eq=False)
class Sweep(Result):
    """One controller's simulated scores over the plants of a sweep."""

    plant: Plant
    trust: Trust
    controller: str
    draws: Draws
    asked: int
    runs: int  # fewer than asked after Ctrl-C or a cluster's failure
    stopped_by: str | None
    scores: Floats  # [run, score], of the first KEPT_RUNS
    largest: Scores  # each score's own maximum
    left_band: int  # runs whose outlet left the band at all
    worst_run: int  # by IAE
    worst_scores: Scores

    @cached_property
    def percentiles(self) -> Mapping[str, Mapping[str, float]]:
        """As in `percentiles["iae"]["p95"]`; `mean` and `max` stand beside them."""
        rows = [*np.percentile(self.scores, PERCENTILES, axis=0), self.largest, self.scores.mean(axis=0)]
        labels = [*(f"p{one}" for one in PERCENTILES), "max", "mean"]
        columns = zip(Scores._fields, np.transpose(rows).tolist(), strict=True)
        return {name: dict(zip(labels, values, strict=True)) for name, values in columns}

    @property
    def chance_out_of_band(self) -> float:
        """The share of runs in which the outlet left the band at all."""
        return self.left_band / self.runs

    @property
    def chance_interval(self) -> tuple[float, float]:
        """Clopper and Pearson's 95% interval."""
        left, stayed = self.left_band, self.runs - self.left_band
        low = betaincinv(left, stayed + 1, 0.025) if left else 0.0
        return float(low), float(betaincinv(left + 1, stayed, 0.975) if stayed else 1.0)

    @cached_property
    def worst(self) -> Scenario:
        """The run with the largest IAE, as a scenario that `simulate` replays."""
        [scenario] = self.draws.scenarios(self.worst_run, self.worst_run + 1)
        description = f"The worst of {self.runs:,} runs of {scenario.name} under {self.controller}"
        return scenario.model_copy(update={"name": "worst-case", "description": description})

    def __repr__(self) -> str:
        return f"Sweep({self.draws.scenario.name}, {self.controller}, {self.runs:,} runs)"

    @property
    def passed(self) -> bool:
        return self.stopped_by is None

    def _table(self) -> Any:
        """Each run's seed, plant and scores."""
        count = len(self.scores)
        plants = dict(zip(self.draws.uncertainty.ranges, self.draws.mismatches(0, count).T, strict=True))
        scores = dict(zip(Scores._fields, self.scores.T, strict=True))
        return {"seed": self.draws.scenario.seed + np.arange(count), **plants, **scores}

    def plot(self) -> Figure:
        from drumloop.sweeps.page import spread_plot

        return spread_plot(self)

    def _data(self) -> Mapping[str, Any]:
        own = self._values("controller", "runs", "stopped_by", "percentiles", "chance_out_of_band", "chance_interval")
        worst = {"scores": self.worst_scores._asdict(), "scenario": self.worst.model_dump(exclude_none=True)}
        drawn = {"scenario": self.draws.scenario.name, "ranges": self.draws.uncertainty.ranges}
        return {**self.trust.data(), **drawn, **own, "worst": worst, "simulated": True}

    def _summary(self) -> Summary:
        shown = ("p5", "p50", "p95", "p99", "max")
        yield from self.trust.summary()
        yield TextTable(["Simulated", *shown], [[name, *map(one.get, shown)] for name, one in self.percentiles.items()])
        yield from ("", *self.sentences(), "")
        if not self.files.get("out"):
            yield "For a report and that worst case as a scenario file, add --out DIR"

    def sentences(self) -> list[str]:
        low, high = self.chance_interval
        chance = f", a chance of {self.chance_out_of_band:.1%} (95%: {low:.1%} to {high:.1%})"
        case = self.worst.mismatch
        lines = [
            f"The outlet left the band of ±{self.plant.band:g} in {self.left_band:,} of {self.runs:,} simulated runs"
            f"{' at the corners' if self.draws.corners else chance}.",
            f"The worst run has an IAE of {self.worst_scores.iae:.4g}, against a median of "
            f"{self.percentiles['iae']['p50']:.4g}. It has {case.gain:.2f} times the gain, {case.time_constant:.2f} "
            f"times the time constant, {case.delay:.2f} times the delay, {case.noise:.2f} times the noise, "
            f"a stiction of {case.stiction:.2g} and readings {case.late:.2g} s late.",
        ]
        if case.second_time_constant is not None:
            lines[1] += f" Its second time constant is {case.second_time_constant:.2f} times the file's."
        if self.draws.uncertainty.extra_delay:
            [[*_, seconds]] = self.draws.mismatches(self.worst_run, self.worst_run + 1)
            lines[1] += f" Its delay is another {seconds:.3g} s longer."
        if len(self.scores) < self.runs:
            lines.append(f"Percentiles and means are of the first {len(self.scores):,} runs. The rest is of them all.")
        if self.stopped_by:
            lines.insert(0, f"Stopped after {self.runs:,} of {self.asked:,} runs: {self.stopped_by.rstrip('.')}.")
        return lines
