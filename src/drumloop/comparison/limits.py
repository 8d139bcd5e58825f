"""The user's limits, and whether each controller meets them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from drumloop.analysis.quality import number_from
from drumloop.arrays import Floats
from drumloop.comparison.outcomes import Outcome
from drumloop.errors import InputError, suggest
from drumloop.models.recipe import THROUGHPUT
from drumloop.simulation.metrics import Scores
from drumloop.simulation.plant import Plant

AT_LEAST = ("ppk", "cpk", "pass_rate")
LIMITED = (*Scores._fields, "ms", "sigma", *AT_LEAST, "over", "under", "off_spec_mass")
SHARES = ("out_of_band", "pass_rate", "over", "under")


@dataclass(frozen=True)
class Limit:
    figure: str
    scenario: str | None  # None for ms, which belongs to no scenario
    bound: float

    @property
    def is_floor(self) -> bool:
        return self.figure in AT_LEAST

    def admits(self, values: Floats) -> Floats:
        """1 where a value meets it. One that could not be measured does not."""
        return np.asarray(values >= self.bound if self.is_floor else values <= self.bound, dtype=float)


@dataclass(frozen=True)
class Finding:
    """A limit is met by the mean over the seeds, on every brand that ran. The figures are the worst brand's."""

    limit: Limit
    controller: str
    value: float
    passed: bool
    seeds_within: int
    brand: str | None  # None for ms


def read_limits(given: Mapping[str, object], scenarios: Sequence[str], plant: Plant) -> tuple[Limit, ...]:
    """A key is `figure` for every scenario, or `scenario:figure` for one. The second overrides the first."""
    limits: dict[tuple[str, str | None], Limit] = {}
    for key, text in sorted(given.items(), key=lambda item: ":" in item[0]):
        where, _, named = (part.strip() for part in key.rpartition(":"))
        figure, option = named.rstrip("<> ").casefold().replace("-", "_"), f"--limit {key}"
        if figure not in LIMITED:
            raise InputError(f"{option}: there is no such figure. {suggest(figure, LIMITED)}")
        if named.endswith("<" if figure in AT_LEAST else ">"):
            raise InputError(f"{option}: a limit on {figure} runs the other way. Write {figure}={text}.")
        if figure == "off_spec_mass" and THROUGHPUT not in plant.signals:
            raise InputError(f"{option}: the plant has no {THROUGHPUT} to weigh by. Limit out_of_band instead.")
        if figure == "ms" and where:
            raise InputError(f"{option}: ms belongs to no scenario. Write ms={text}.")
        chosen = [name for name in scenarios if where.casefold() in ("", name.casefold())]
        if not chosen:
            raise InputError(f"{option}: {where} is not among the scenarios run. {suggest(where, scenarios)}")
        for name in chosen:
            scenario = None if figure == "ms" else name
            limits[figure, scenario] = Limit(figure, scenario, _bound(option, figure, str(text).strip()))
    return tuple(limits.values())


def _bound(option: str, figure: str, text: str) -> float:
    if figure not in SHARES:
        return number_from(option, text)
    share = number_from(option, text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if share > 1:
        raise InputError(f"{option} is {text}. It is a share: write it as 0.05 or 5%.")
    return share


def find(outcomes: Sequence[Outcome], limits: Sequence[Limit], ms: Mapping[str, float]) -> tuple[Finding, ...]:
    findings = []
    for limit in limits:
        for name, figures in outcomes[0].by_seed.items():
            if limit.scenario is None:
                findings.append(_finding(limit, name, np.full(len(figures), ms.get(name, np.nan)), None))
            else:
                ran = [one for one in outcomes if one.scenario.name == limit.scenario]
                by_brand = [_finding(limit, name, one.seeds(name, limit.figure), one.brand) for one in ran]
                findings.append(max(by_brand, key=_badness))
    return tuple(findings)


def _finding(limit: Limit, controller: str, values: Floats, brand: str | None) -> Finding:
    mean, seeds_within = values.mean(), int(limit.admits(values).sum())
    return Finding(limit, controller, float(mean), bool(limit.admits(mean)), seeds_within, brand)


def _badness(finding: Finding) -> tuple[bool, float]:
    return not finding.passed, -finding.value if finding.limit.is_floor else finding.value
