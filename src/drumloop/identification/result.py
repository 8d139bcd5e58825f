"""What `identify` found."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drumloop.identification.brand_fit import BrandFit
from drumloop.identification.preparing import Prepared
from drumloop.identification.step_test import StepTest
from drumloop.logs.log import Dropped, left_out
from drumloop.models.evidence import Evidence, Grade, Intervals
from drumloop.models.path import Model, ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.results import Figure, Result, Summary, TextTable

_HEADINGS = {
    "gain": "gain",
    "time_constant": "time constant (s)",
    "second_time_constant": "second one (s)",
    "delay": "delay (s)",
}
_KINDS = {"first-order": "first order", "second-order": "second order", "integrating": "an integrator"}


@dataclass(frozen=True, eq=False)
class IdentifiedBrand:
    verdict: Grade
    reasons: tuple[str, ...]
    paths: Mapping[str, ProcessPath] = field(default_factory=dict)  # the valve's first; a gain of 0 is no effect found
    intervals: Mapping[str, Intervals] = field(default_factory=dict)  # 95%, to either side
    rmse: float = math.nan  # of the free run over the whole log
    held_out_rmse: float = math.nan
    last_value_rmse: float = math.nan  # on the same held-out rows
    closed_loop: bool | None = None
    stiction: float | None = None  # the band of a valve that sticks
    fit: BrandFit | None = field(default=None, repr=False)

    @property
    def kind(self) -> str:
        """Of the model and of the log, as a sentence."""
        log = "a closed-loop log" if self.closed_loop else "an open-loop test"
        return f"Fitted as {_KINDS[self.paths[VALVE].model]}, from {log}."

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.verdict, " ".join(self.reasons), self.intervals[VALVE])

    def to_dict(self) -> dict[str, Any]:
        keys = ("verdict", "reasons", "rmse", "held_out_rmse", "last_value_rmse", "closed_loop", "stiction")
        paths = {name: path.to_dict() | {"interval": self.intervals[name]} for name, path in self.paths.items()}
        return {key: getattr(self, key) for key in keys} | {"paths": paths}


@dataclass(frozen=True, eq=False)
class Identification(Result):
    """The valve's `path`, `rmse` and `verdict` are those of `brand`, the one that was logged longest."""

    path: ProcessPath
    rmse: float
    verdict: Grade
    reason: str
    brand: str
    brands: Mapping[str, IdentifiedBrand] = field(repr=False)
    step_test: StepTest | None = field(repr=False)  # unless every brand is good
    plant: Mapping[str, Any] | None = field(repr=False)  # for `compare(plant=...)`; None if it is unusable
    fits: Mapping[str, BrandFit] = field(repr=False)  # of the brands in the plant
    prepared: Prepared = field(repr=False)
    backup: Path | None = field(default=None, repr=False)  # a copy of the plant file that `out` replaced

    @property
    def model(self) -> Model:
        return self.path.model

    @property
    def gain(self) -> float:
        """For an integrator, the slope per second."""
        return self.path.gain

    @property
    def time_constant(self) -> float:
        return self.path.time_constant

    @property
    def second_time_constant(self) -> float:
        return self.path.second_time_constant

    @property
    def delay(self) -> float:
        return self.path.delay

    @property
    def dropped(self) -> tuple[Dropped, ...]:
        return self.prepared.dropped

    @property
    def columns(self) -> Mapping[str, str]:
        return self.prepared.columns.signals

    @property
    def passed(self) -> bool:
        return self.verdict != "unusable"

    def path_table(self, brand: IdentifiedBrand) -> TextTable:
        headings = dict(_HEADINGS, gain="slope (per s)" if self.path.integrating else "gain")
        if not any(path.second_time_constant for path in brand.paths.values()):
            del headings["second_time_constant"]
        rows = []
        for name, path in brand.paths.items():
            cells = [_with_interval(getattr(path, key), getattr(brand.intervals[name], key)) for key in headings]
            rows.append([self.columns[name], *(cells if path.gain else ["no effect found", *[""] * len(cells[1:])])])
        return TextTable(("input", *headings.values()), rows)

    def _table(self) -> Any:
        """A row per brand and path, with each value's 95% interval to either side."""
        return (
            {"brand": brand, "verdict": one.verdict, "input": name, **path.to_dict()}
            | {f"{key}_interval": width for key, width in vars(one.intervals[name]).items()}
            for brand, one in self.brands.items()
            for name, path in one.paths.items()
        )

    def plot(self, brand: str | None = None) -> Figure:
        """The log beside the model's free run, or the log alone if nothing could be fitted."""
        from drumloop.identification.page import fit_plot

        fit = self.brands[brand or self.brand].fit
        return fit_plot(self, fit) if fit else self.prepared.log.plot()

    def _data(self) -> Mapping[str, Any]:
        own = self.path.to_dict() | self._values("rmse", "verdict", "reason", "brand")
        brands = {name: one.to_dict() for name, one in self.brands.items()}
        return {**own, "brands": brands, **self._values("step_test", "columns", "dropped", "backup")}

    def _summary(self) -> Summary:
        yield from left_out(self.dropped)
        for name, one in self.brands.items():
            if len(self.brands) > 1:
                yield f"Brand {name}: {one.verdict}. {' '.join(one.reasons)}"
            if one.verdict != "unusable":
                yield from (self.path_table(one), f"{one.kind} Free-run RMSE {one.rmse:.4g}.")
        yield f"Verdict: {self.verdict}. {self.reason}"
        if self.step_test:
            yield f"Step test: {self.step_test}"
        if self.plant is None:
            yield "No plant file was written."
        if self.backup:
            yield f"The earlier {self.files['out']} may hold edits, and is kept as {self.backup}"


def _with_interval(value: float, width: float) -> str:
    """To the second digit of the interval."""
    if not 1e-5 * abs(value) < width < 100 * abs(value):
        return f"{value:.4g}"
    digits = max(1 - math.floor(math.log10(width)), 0)
    return f"{value:.{digits}f} ± {width:.{digits}f}"
