"""What `train` made, and how it scored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from drumloop.errors import InputError
from drumloop.identification.preparing import Prepared
from drumloop.identification.step_test import StepTest
from drumloop.logs.log import Dropped, left_out
from drumloop.models.evidence import Grade
from drumloop.models.predictor import Predictor
from drumloop.models.predictor_file import load_predictor
from drumloop.results import Figure, Result, Summary, TextTable
from drumloop.storage import PathLike
from drumloop.training.search import Candidate

PREDICTOR = "predictor"


class Score(NamedTuple):
    """On the test rows: one dead time ahead, and in free run where the model has one."""

    mae: float
    rmse: float
    free_run_rmse: float = math.nan


@dataclass(frozen=True, eq=False)
class TrainedBrand:
    chosen: str
    horizon: float
    scores: Mapping[str, Score]  # the predictor's, then the baselines'
    candidates: tuple[Candidate, ...] = field(repr=False)
    predictor: Predictor = field(repr=False)

    @property
    def beaten_by(self) -> list[str]:
        return [name for name, one in self.scores.items() if one.rmse < 0.99 * self.scores[PREDICTOR].rmse]

    @property
    def beaten_in_free_run_by(self) -> list[str]:
        own = self.scores[PREDICTOR].free_run_rmse
        return [name for name, one in self.scores.items() if one.free_run_rmse < 0.99 * own]

    @property
    def candidate_table(self) -> TextTable:
        rows = []
        for one in self.candidates:
            remarks = ["chosen"] if one.name == self.chosen else []
            if one.fault:
                remarks.append(f"refused: {one.fault}")
            if one.symptoms:
                remarks.append(f"{' and '.join(one.symptoms)}; kept iteration {one.best}")
            rows.append([one.name, figure_text(one.error), "; ".join(remarks)])
        return TextTable(("form", "validation error", "remarks"), rows)

    @property
    def score_table(self) -> TextTable:
        rows = [[name, *map(figure_text, score)] for name, score in self.scores.items()]
        return TextTable(("on the test rows", "MAE", "RMSE", "free-run RMSE"), rows)

    @property
    def conclusion(self) -> str:
        text = f"MAE and RMSE are {self.horizon:g} s ahead."
        if not self.predictor.has_network:
            text += " No network did better than the paths with a sound step response, so the predictor has none."
        if self.beaten_by:
            text += f" At that horizon the predictor loses to: {', '.join(self.beaten_by)}."
        else:
            text += " No baseline does better there."
        if self.beaten_in_free_run_by:
            text += f" In free run, with no offset estimate, it loses to: {', '.join(self.beaten_in_free_run_by)}."
        return text

    def to_dict(self) -> dict[str, Any]:
        own = {key: getattr(self, key) for key in ("chosen", "horizon", "beaten_by", "beaten_in_free_run_by")}
        tried = [{key: getattr(one, key) for key in ("name", "error", "fault", "symptoms")} for one in self.candidates]
        return {**own, "scores": {name: score._asdict() for name, score in self.scores.items()}, "candidates": tried}


@dataclass(frozen=True, eq=False)
class Trained(Result):
    """`verdict` is that of `identify` on the same log. If it is `unusable` there is no predictor."""

    verdict: Grade
    reason: str
    brands: Mapping[str, TrainedBrand]
    skipped: Mapping[str, str]  # brands without a model, and why
    predictor: Predictor | None = field(repr=False)
    step_test: StepTest | None = field(repr=False)
    prepared: Prepared = field(repr=False)

    @property
    def dropped(self) -> tuple[Dropped, ...]:
        return self.prepared.dropped

    @property
    def passed(self) -> bool:
        return self.predictor is not None

    def _table(self) -> Any:
        """The test scores of each brand's predictor and baselines."""
        return (
            {"brand": brand, "method": name, **score._asdict()}
            for brand, one in self.brands.items()
            for name, score in one.scores.items()
        )

    def plot(self, brand: str | None = None) -> Figure:
        """A brand's test error beside its baselines', or the log if it was unusable."""
        from drumloop.pages.plots import bars_plot

        if not self.brands:
            return self.prepared.log.plot()
        one = self.brands[brand or next(iter(self.brands))]
        return bars_plot({name: score.rmse for name, score in one.scores.items()}, f"RMSE, {one.horizon:g} s ahead")

    def _data(self) -> Mapping[str, Any]:
        brands = {name: one.to_dict() for name, one in self.brands.items()}
        own = self._values("verdict", "reason", "skipped", "step_test", "dropped")
        return {**own, "period": self.predictor and self.predictor.period, "brands": brands}

    def _summary(self) -> Summary:
        yield from left_out(self.dropped)
        for name, one in self.brands.items():
            if len(self.brands) > 1:
                yield f"Brand {name}"
            yield from (one.candidate_table, "", one.score_table, one.conclusion, "")
        yield from (f"Brand {name} has no model. {why}" for name, why in self.skipped.items() if self.passed)
        yield f"Verdict on the log: {self.verdict}. {self.reason}"
        if self.step_test:
            yield f"Step test: {self.step_test}"
        if not self.passed:
            yield "No predictor was written."


def predictor_of(predictor: PathLike | Predictor | Trained) -> Predictor:
    if isinstance(predictor, Trained):
        if predictor.predictor is None:
            raise InputError(f"Training gave no predictor. {predictor.reason}")
        return predictor.predictor
    return predictor if isinstance(predictor, Predictor) else load_predictor(predictor)


def figure_text(value: float) -> str:
    return f"{value:#.3g}".removesuffix(".") if math.isfinite(value) else ""
