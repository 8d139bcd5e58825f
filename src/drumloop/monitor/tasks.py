"""`forecast`, `classify`, `life` and `diagnose`."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from drumloop.errors import InputError
from drumloop.logs.cells import Source
from drumloop.logs.options import ReadOptions
from drumloop.logs.table import find_column
from drumloop.monitor.evaluation import Evaluation
from drumloop.monitor.labels import typed_labels
from drumloop.monitor.model import Model
from drumloop.monitor.settings import Settings
from drumloop.monitor.table import Table
from drumloop.options import given_options
from drumloop.progress import OnProgress, reports_progress
from drumloop.results import Figure, Result, Summary
from drumloop.storage import PathLike, check_outputs, write_csv
from drumloop.threads import one_thread

_READING = ("time", "date_order", "encoding", "decimal", "sheet", "good", "plant")
_KEPT_BY_A_REFIT = ("horizon", "model", "branches", "fusion", "median", "resample", "mode", "ignore")


@dataclass(frozen=True, eq=False)
class Predictions(Result):
    table: pl.DataFrame  # a row for each row of the data
    notes: tuple[str, ...]

    def to_frame(self) -> pl.DataFrame:
        return self.table

    def plot(self) -> Figure:
        from drumloop.pages.plots import trends_plot

        columns = {one.name: one.to_numpy() for one in self.table.drop("time", strict=False) if one.dtype.is_float()}
        return trends_plot(np.arange(1.0, self.table.height + 1), "row", columns)

    def _data(self) -> Mapping[str, Any]:
        return {"rows": self.table.height, "predicted": self.table["prediction"].count(), "notes": self.notes}

    def _summary(self) -> Summary:
        yield from self.notes
        yield f"There is a prediction in {self.table['prediction'].count():,} of {self.table.height:,} rows."


@dataclass(frozen=True)
class Monitor:
    """One of the four commands. Keyword arguments are its options, as in `Settings` and `ReadOptions`.

    Call it to get an estimator in scikit-learn's style.
    """

    task: str

    @reports_progress
    def fit(
        self,
        data: Source,
        out: PathLike | None = None,
        *,
        report: PathLike | None = None,
        start_from: Model | PathLike | None = None,
        progress: OnProgress | None = None,
        **options: Any,
    ) -> Model:
        """Fit a model, and score it on held-out rows beside simple baselines.

        Args:
            data: A file, a polars or pandas frame, or a dict of arrays.
            out: The model file to write.
            report: An HTML page of the evaluation.
            start_from: A forecaster to fit again on `data`.
            progress: Gets each step's label and the share that is done. Returning False cancels.
            **options: Those of the command, such as `target`, `group` and `window`, and of `ReadOptions`.

        Examples:
            >>> model = drumloop.forecast.fit("export.csv", target="outlet_moist", horizon=30, model="linear")
        """
        check_outputs([data, options.get("plant")], out, report)
        check_outputs([start_from], report=report)
        reading, given = _split_options(options, [field.name for field in fields(Settings)])
        earlier = None if start_from is None else self.load(start_from)
        settings = _refit_settings(earlier, given) if earlier else Settings(**given)
        model, table, evaluation = Model.fit(self.task, data, settings, reading, earlier)
        if out is not None:
            model.save(out)
        _write_report(report, model, table, evaluation)
        return model.with_files(out=out, report=report)

    def predict(
        self, model: Model | PathLike, data: Source, out: PathLike | None = None, **options: Any
    ) -> Predictions:
        """Predict for each row, from that row and earlier ones of its group.

        Args:
            model: What `fit` returned or wrote.
            data: A file, a polars or pandas frame, or a dict of arrays.
            out: The CSV to write.
            **options: `group`, those of `ReadOptions`, and for `diagnose` `false_alarms`, `highest` and `normal`.

        Examples:
            >>> table = drumloop.forecast.predict(model, "export.csv").to_frame()
        """
        check_outputs([data, model, options.get("normal"), options.get("plant")], out)
        loaded, table = self._read(model, data, options)
        predictions = loaded.predict(table)
        if not predictions["prediction"].count():
            table.notes.append(f"No row has enough rows before it: the model reads {loaded.core.window}.")
        if out is not None:
            write_csv(out, predictions)
        return Predictions(predictions, tuple(table.notes)).with_files(out=out)

    @one_thread("blas")
    def evaluate(
        self, model: Model | PathLike, data: Source, *, report: PathLike | None = None, **options: Any
    ) -> Evaluation:
        """Score a model, beside its baselines, on a table that holds the true values.

        Args:
            model: What `fit` returned or wrote.
            data: A file, a polars or pandas frame, or a dict of arrays.
            report: An HTML page of the evaluation.
            **options: As for `predict`.

        Examples:
            >>> verdict = drumloop.forecast.evaluate(model, "export.csv").verdict
        """
        check_outputs([data, model, options.get("normal")], report=report)
        loaded, table = self._read(model, data, options)
        evaluation = loaded.core.evaluate(table, loaded.settings)
        _write_report(report, loaded, table, evaluation)
        return evaluation.with_files(report=report)

    def load(self, model: Model | PathLike) -> Model:
        if isinstance(model, Model) and model.task != self.task:
            raise InputError(f"This is a {model.task} model, not a {self.task} model.")
        return model if isinstance(model, Model) else Model.load(model, self.task)

    def __call__(self, **settings: Any) -> "Estimator":
        return Estimator(self.task, **settings)

    def _read(self, model: Model | PathLike, data: Source, options: dict[str, Any]) -> tuple[Model, Table]:
        reading, changes = _split_options(options, ["group", "false_alarms", "highest", "normal"])
        healthy = changes.pop("normal", None)
        if "false_alarms" in changes:
            changes.setdefault("highest", False)
        loaded = self.load(model).using(**changes)
        table = loaded.read(data, reading)
        if "group" in changes:
            find_column(table.keys.columns, changes["group"], "--group", table.source)
        if healthy is not None:
            return loaded.rebased(table, loaded.read(healthy, reading))
        loaded.refuse_far(table)
        return loaded, table


class Estimator:
    """`X` is an array, a frame or a file. `y` and `groups` are arrays, or else settings name their columns."""

    model_: Model

    def __init__(self, task: str, **settings: Any) -> None:
        self.task, self.settings = task, settings

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"task": self.task, **self.settings}

    def set_params(self, **settings: Any) -> Self:
        self.settings = self.settings | settings
        return self

    def fit(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        arrays = {"target": y, "group": groups}
        named: dict[str, Any] = {name: name for name, values in arrays.items() if values is not None}
        self.model_ = Monitor(self.task).fit(_source(X, **arrays), **self.settings | named)
        return self

    def predict(self, X: Any, groups: ArrayLike | None = None) -> NDArray[Any]:
        return self._predictions(X, groups)["prediction"].to_numpy()

    def predict_proba(self, X: Any, groups: ArrayLike | None = None) -> NDArray[Any]:
        """A column for each of `classes_`."""
        return self._predictions(X, groups).select(f"p_{name}" for name in self.model_.record["classes"]).to_numpy()

    def score(self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> float:
        """The score that the verdict rests on, with RMSE negated so that higher is better."""
        columns = {str(self.model_.schema.target): y, str(self.model_.settings.group): groups}
        evaluation = Monitor(self.task).evaluate(self.model_, _source(X, **columns))
        return -evaluation.error(self.model_.settings.model)

    @property
    def classes_(self) -> NDArray[Any]:
        return typed_labels(self.model_.record["classes"]).to_numpy()

    def _predictions(self, X: Any, groups: ArrayLike | None) -> pl.DataFrame:
        return Monitor(self.task).predict(self.model_, _source(X, **{str(self.model_.settings.group): groups})).table

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "classifier" if self.task in ("classify", "diagnose") else "regressor"
        return Tags(kind, TargetTags(required=False))


def _source(data: Any, **columns: ArrayLike | None) -> Any:
    added = {name: np.asarray(values) for name, values in columns.items() if values is not None}
    if isinstance(data, np.ndarray):
        data = {f"x{at + 1}": column for at, column in enumerate(data.reshape(len(data), -1).T)}
    if not hasattr(data, "columns") and not isinstance(data, Mapping):
        if added:
            raise InputError("With a file, name its columns with target= and group= instead of giving arrays.")
        return data
    return {str(name): np.asarray(data[name]) for name in getattr(data, "columns", data)} | added


def _split_options(options: Mapping[str, Any], known: list[str]) -> tuple[ReadOptions, dict[str, Any]]:
    """The options for reading, and the others that were given."""
    given = given_options(options, [*known, *_READING])
    if isinstance(given.get("ignore"), str):
        given["ignore"] = [given["ignore"]]
    return ReadOptions(**{name: given.pop(name) for name in _READING if name in given}), given


def _refit_settings(earlier: Model, given: dict[str, Any]) -> Settings:
    if earlier.task != "forecast":
        raise InputError(f"Only a forecaster can be refitted. Fit the {earlier.task} model anew.")
    kept = {name: getattr(earlier.settings, name) for name in _KEPT_BY_A_REFIT}
    kept |= {"target": earlier.schema.target, "window": earlier.core.window}
    for name in kept.keys() & given.keys():
        if str(given.pop(name)).casefold() != str(kept[name]).casefold():
            raise InputError(f"--from keeps the model's {name}, {kept[name]!r}. Leave that option out, or fit anew.")
    return replace(earlier.settings, **{"ablate": False, **given})


def _write_report(path: PathLike | None, model: Model, table: Table, evaluation: Evaluation) -> None:
    if path is not None:
        from drumloop.monitor.page import write_report

        write_report(path, model, table, evaluation)


forecast, classify, life, diagnose = map(Monitor, ("forecast", "classify", "life", "diagnose"))
