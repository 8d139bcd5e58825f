"""From a prepared log to a predictor, with its scores beside those of simple baselines."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

import drumloop
from drumloop.arrays import Flags, Floats
from drumloop.errors import InputError
from drumloop.identification.brand_fit import BrandFit, loop_kind, model_kind
from drumloop.identification.dataset import describe, samples_per_period
from drumloop.identification.excitation import lagged_columns, regress, thinned
from drumloop.identification.judging import identify_log
from drumloop.identification.path_fit import PathFit
from drumloop.identification.preparing import Prepared
from drumloop.identification.rows import Rows
from drumloop.logs.split import Split, groups_of, split_by_group, split_in_time
from drumloop.logs.weights import dynamic_weights
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import Predictor
from drumloop.options import names, require_positive, require_seed
from drumloop.progress import progress_of
from drumloop.threads import one_thread
from drumloop.training.ahead import dead_time_steps, predict_ahead, predictable
from drumloop.training.forms import FORMS, LEVENBERG_MARQUARDT, OPTIMIZERS, Form
from drumloop.training.gates import Gates
from drumloop.training.result import PREDICTOR, Score, Trained, TrainedBrand
from drumloop.training.search import Candidate, TrainingSplit, choose

PATHS_ALONE = "FOPDT paths alone"
FEWEST_SAMPLES = 500
SEARCH_ROWS, MOST_ROWS = 6000, 60_000
MOST_UNITS = 64
WIDE_ELMAN = {25: 0, 28: 2000, 35: 5000}  # the larger size to try, and the training rows that it needs
BP_NETS = {
    "BP net with window": Form(layers=(8,), context=0.0, window=12, standalone=True),
    "BP net": Form(layers=(8,), context=0.0, aligned=False, standalone=True),
}


@dataclass(frozen=True)
class TrainingOptions:
    """The keywords of `train`.

    Attributes:
        forms: Any of `elman`, `two-layer`, `classic` and `standalone`. By default they are searched.
        units: The sizes to try.
        period: In seconds. By default an eighth of the delay.
        split_by: A column whose shifts or batches are held out whole.
        dynamic_weight: How much more the dynamic stretches count.
        model: `first-order`, `second-order` or `integrating`, if the log is not to decide.
        loop: `open` or `closed`, if the log is not to decide.
        optimizer: `levenberg-marquardt` or `adam`.
        seed: For the starting weights.
    """

    forms: Sequence[str] = ()
    units: Sequence[int] = ()
    period: float | None = None
    split_by: str | None = None
    dynamic_weight: float = 1.0
    model: str = "auto"
    loop: str = "auto"
    optimizer: str = LEVENBERG_MARQUARDT
    seed: int = 0

    def __post_init__(self) -> None:
        units = (self.units,) if isinstance(self.units, int) else tuple(self.units)
        forms = [kind.casefold() for kind in names(self.forms)]
        vars(self).update(forms=forms, units=units, optimizer=self.optimizer.casefold())
        if unknown := [kind for kind in self.forms if kind not in FORMS]:
            raise InputError(f"--form is {unknown[0]!r}. Choose from: {', '.join(FORMS)}.")
        if wrong := [size for size in units if not 1 <= size <= MOST_UNITS]:
            raise InputError(f"--units is {wrong[0]}. Give 1 to {MOST_UNITS}.")
        if self.optimizer not in OPTIMIZERS:
            raise InputError(f"--optimizer is {self.optimizer!r}. Choose from: {', '.join(OPTIMIZERS)}.")
        loop_kind(self.loop)
        model_kind(self.model)
        require_positive(period=self.period)
        require_seed(self.seed)
        if not 1 <= self.dynamic_weight <= 10:
            raise InputError(f"--dynamic-weight is {self.dynamic_weight}. Give 1 to 10; 2 to 3 is usual.")

    def forms_for(self, rows: int, closed_loop: bool) -> dict[str, Form]:
        """By name, the simplest first. `rows` is the number of training rows."""
        searched = [kind for kind, (_, form) in FORMS.items() if not (closed_loop and form.standalone)]
        kinds = self.forms or (["elman"] if self.units else searched)
        wide = max(size for size, least_rows in WIDE_ELMAN.items() if rows >= least_rows)
        forms = {}
        for kind, (name, form) in FORMS.items():
            if kind in kinds:
                usual = (form.layers[0], wide) if kind == "elman" else form.layers[:1]
                for size in self.units or usual:
                    sized = replace(form, layers=(size,) * len(form.layers), whitened=closed_loop)
                    forms[name.format(size)] = sized.trained_by(self.optimizer)
        return forms


@one_thread()
def train_on(prepared: Prepared, options: TrainingOptions) -> Trained:
    dataset, log = prepared.dataset, prepared.log
    skipped = {
        name: f"It has {dataset.length(name):,} usable samples, and training needs {FEWEST_SAMPLES}."
        for name in dataset.brands
        if dataset.length(name) < FEWEST_SAMPLES
    }
    if len(skipped) == len(dataset.brands):
        raise InputError(f"{log.source}: {skipped[max(skipped, key=dataset.length)]} Export a longer log.")
    groups = groups_of(log, options.split_by) if options.split_by else None
    dataset = replace(dataset, stretches=[one for one in dataset.stretches if one.brand not in skipped])
    found = identify_log(replace(prepared, dataset=dataset), loop_kind(options.loop), model=model_kind(options.model))
    skipped |= {name: " ".join(one.reasons) for name, one in found.brands.items() if name not in found.fits}
    if not found.fits:
        return Trained(found.verdict, found.reason, {}, skipped, None, found.step_test, prepared)
    samples = _samples(found.fits, options.period)
    brands = {}
    with progress_of("Training", len(found.fits)) as advance:
        for name, fit in found.fits.items():
            rows = fit.rows_at(samples)
            usable = np.zeros(len(log), dtype=bool)
            for stretch in dataset.of_brand(name):
                usable[stretch.start : stretch.start + len(stretch.outlet)] = stretch.known
            usable[: rows.position[np.argmax(rows.weight > 0)]] = False
            parts = split_in_time(usable, log.dt) if groups is None else split_by_group(usable, groups)
            brands[name] = _train_brand(fit, rows, parts, options, advance)
    learnt = replace(dataset, stretches=[one for one in dataset.stretches if one.brand in brands])
    models = {
        name: replace(one.predictor.first, identified=found.brands[name].evidence) for name, one in brands.items()
    }
    predictor = describe(learnt, models, samples)
    provenance = {
        "log": log.source,
        "hash": log.hash,
        "drumloop": drumloop.__version__,
        "verdict": found.verdict,
        "seed": options.seed,
        "optimizer": options.optimizer,
        "columns": {name: column for name, column in prepared.columns.signals.items() if name not in prepared.idle},
        "brand": prepared.columns.brand,
        "mode": prepared.columns.mode,
        "forms": {name: one.chosen for name, one in brands.items()},
    }
    predictor = replace(predictor, provenance=provenance)
    return Trained(found.verdict, found.reason, MappingProxyType(brands), skipped, predictor, found.step_test, prepared)


def _samples(fits: Mapping[str, BrandFit], period: float | None) -> int:
    first = next(iter(fits.values()))
    dt = first.dataset.sample_time
    most = min(int(fit.rows.weight.sum()) * fit.samples for fit in fits.values()) // 60
    if period is None:
        return max(min(samples_per_period(first.path, dt), most), 1)
    if not math.isclose(period, round(period / dt) * dt, rel_tol=1e-3) or round(period / dt) > most:
        raise InputError(f"--period is {period:g} s. Give a multiple of the log's {dt:g} s, up to {most * dt:g} s.")
    return round(period / dt)


def _train_brand(
    fit: BrandFit, rows: Rows, parts: Split, options: TrainingOptions, advance: Callable[[float], None]
) -> TrainedBrand:
    if options.dynamic_weight > 1:
        rows = rows.weighted(np.sqrt(dynamic_weights(rows.outlet, rows.period, options.dynamic_weight)))
    if not all(rows.weight[part[rows.position]].any() for part in parts):
        raise InputError(f"Brand {fit.brand} has too few settled rows to split three ways. Export a longer log.")

    def split_on(training: Flags, paths: PathFit) -> TrainingSplit:
        linear = Predictor(fit.dataset.inputs, rows.period, rows.sample_time, {fit.brand: paths.model})
        return TrainingSplit(
            rows, training, parts.validation, linear, fit.closed_loop, options.seed, lambda: advance(0)
        )

    split = split_on(parts.training, fit.whole.refitted(parts.training[fit.rows.position]))
    count = int(np.count_nonzero(parts.training[rows.position]))
    forms = options.forms_for(count, fit.closed_loop)
    short, long = split.shortened(SEARCH_ROWS), split.shortened(MOST_ROWS)
    candidates = [short.judged(PATHS_ALONE, None, short.linear)]
    for name, form in forms.items():
        candidates.append(short.train(name, form))
        advance(0.7 / len(forms))
    tested = chosen = choose(candidates)
    if chosen.form and short is not long:
        tested = _better(long, chosen, long.train(chosen.name, chosen.form))
    scores = _test_scores(rows, parts, tested.predictor, short)
    # The scores are honest now, so the predictor can take the paths that `identify` finds in the whole log.
    whole = split_on(np.ones_like(parts.training), fit.whole)
    kept = _on_whole_log(whole, tested, retrains=long is split)
    advance(0.3)
    horizon = dead_time_steps(split.linear.first.paths[0], rows.period) * rows.period
    return TrainedBrand(kept.name, horizon, MappingProxyType(scores), tuple(candidates), kept.predictor)


def _on_whole_log(whole: TrainingSplit, tested: Candidate, retrains: bool) -> Candidate:
    """The tested network beside the whole log's paths; or one that has learnt from all rows, if that is better."""
    alone = whole.judged(PATHS_ALONE, None, whole.linear)
    if tested.form is None:
        return alone
    model = replace(whole.linear.first, network=tested.predictor.first.network)
    moved = replace(whole.linear, brands=dict.fromkeys(whole.linear.brands, model))
    options = [whole.judged(tested.name, tested.form, moved)]
    if retrains:
        options.append(whole.train(tested.name, replace(tested.form, iterations=tested.best), stops_early=False))
    sound = [one for one in options if not one.fault] or [alone]
    return _better(replace(whole, validation=whole.training), sound[0], sound[-1])


def _better(split: TrainingSplit, present: Candidate, other: Candidate) -> Candidate:
    before, after = (split.judged(one.name, None, one.predictor).error for one in (present, other))
    return other if not other.fault and after < before else present


def _test_scores(rows: Rows, parts: Split, predictor: Predictor, split: TrainingSplit) -> dict[str, Score]:
    path = split.linear.first.paths[0]
    test = parts.test[rows.position] & predictable(rows, path)
    measured = np.where(test, rows.outlet, np.nan)
    no_free_run = np.full(len(rows), np.nan)
    runs = {
        PREDICTOR: predict_ahead(predictor, rows),
        "last value": (np.roll(rows.outlet, dead_time_steps(path, rows.period)), no_free_run),
        "FOPDT": predict_ahead(split.linear, rows),
        "ARX": (_arx(rows, path, parts.training[rows.position] & (rows.weight > 0), test), no_free_run),
    }
    for name, form in BP_NETS.items():
        runs[name] = predict_ahead(split.train(name, replace(form, whitened=split.closed_loop)).predictor, rows)
    errors = {name: [Gates().score(values, measured) for values in run] for name, run in runs.items()}
    return {name: Score(ahead.mae, ahead.rmse, free.rmse) for name, (ahead, free) in errors.items()}


def _arx(rows: Rows, path: ProcessPath, training: Flags, wanted: Flags) -> Floats:
    """A regression of the outlet a dead time ahead on the recent outlet and inputs, for the `wanted` rows."""
    steps, signals = dead_time_steps(path, rows.period), np.vstack([rows.outlet, rows.inputs])
    # Far enough back for the slowest disturbance to have come through, and no further than the rows can bear.
    reach = min(math.ceil(2 * path.response_time / rows.period), 30, int(training.sum()) // (10 * len(signals)))
    lags, predicted = range(steps, steps + max(reach, 1)), np.full(len(rows), np.nan)
    at = thinned(np.flatnonzero(training & (rows.age >= lags[-1])))
    if len(at):
        fitted = regress(lagged_columns(signals, at, lags), rows.outlet[at])
        at = np.flatnonzero(wanted)
        predicted[at] = fitted[-1]
        for lag, weights in zip(lags, fitted[:-1].reshape(len(lags), -1), strict=True):
            predicted[at] += weights @ signals[:, np.maximum(at - lag, rows.first[at])]
    return predicted
