"""The two ways to make a candidate: a new bias, and retraining."""

from dataclasses import replace

import numpy as np

from drumloop.identification.preparing import prepare
from drumloop.live.judging import WINDOW, columns_for, free_run_errors, latest, replay_on
from drumloop.live.mixing import mixed
from drumloop.logs.log import Log
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.training.ahead import anchor_periods
from drumloop.training.gates import Gates
from drumloop.training.replay_result import Replay
from drumloop.training.trainer import TrainingOptions, train_on

LEAST_FOR_BIAS = 600.0  # seconds of a brand


def bias_suffices(predictor: Predictor, replay: Replay, limit: float) -> bool:
    """A new bias leaves the scatter of the free run, and the gates' figures, as they are."""
    rows, columns = latest(replay, predictor.period, WINDOW), replay.columns
    errors = free_run_errors(columns, rows)
    fails = replay.gates.failures(replay.gates.score(columns["predicted"][rows], columns["measured"][rows]))
    return not fails and bool(np.abs(errors - errors.mean()).mean() < limit)


def rebiased(predictor: Predictor, replay: Replay) -> tuple[Predictor | None, str]:
    """Take each brand's mean free-run error over the last two hours off its output."""
    rows, log = latest(replay, predictor.period, WINDOW), replay.prepared.log
    folded = [name.casefold() for name in predictor.brands]
    model_at = np.zeros(len(log), dtype=np.int64)
    for stretch in replay.prepared.dataset.stretches:
        # Another brand borrows the first one's model, and must not move it.
        unlabelled = 0 if replay.prepared.columns.brand is None else -1
        own = folded.index(stretch.brand.casefold()) if stretch.brand.casefold() in folded else unlabelled
        model_at[stretch.start : stretch.start + len(stretch.outlet)] = own
    models = model_at[np.searchsorted(log.time, replay.columns["time"][rows])]
    errors = free_run_errors(replay.columns, rows)
    shifts = {
        name: -float(errors[models == number].mean())
        for number, name in enumerate(predictor.brands)
        if np.count_nonzero(models == number) * predictor.period >= LEAST_FOR_BIAS
    }
    if not shifts:
        return None, f"A new bias needs {LEAST_FOR_BIAS / 60:g} minutes of one of the predictor's brands."
    brands = {name: _shifted(predictor, one, shifts.get(name, 0.0)) for name, one in predictor.brands.items()}
    moved = ", ".join(f"{shift:+.3g} for brand {name}" for name, shift in shifts.items())
    return replace(predictor, brands=brands), f"with the bias moved by {moved}"


def _shifted(predictor: Predictor, brand: BrandModel, shift: float) -> BrandModel:
    """An integrator's free run is off by what its imbalance adds in a response time, so its balancing valve moves."""
    if not predictor.integrating:
        return replace(brand, outlet=brand.outlet + shift)
    seconds = predictor.period * anchor_periods(float(predictor.lags(brand)[0]), float(predictor.poles(brand)[0]))
    return replace(brand, nominal=(brand.nominal[0] - shift / (brand.paths[0].gain * seconds), *brand.nominal[1:]))


def retrained(present: Predictor, log: Log, recent_days: float) -> tuple[Predictor | None, str]:
    prepared = prepare(log, columns_for(present, log.columns, log.source), every_signal=True)
    first_recent = int(np.searchsorted(log.time, log.time[-1] - 86400 * recent_days))
    dataset, share = mixed(prepared.dataset, first_recent)
    if not share:
        return None, f"The line did not run in the last {recent_days:g} days of the log."
    trained = train_on(replace(prepared, dataset=dataset), TrainingOptions(period=present.period))
    if trained.predictor is None:
        return None, f"The log cannot be trained on. {trained.reason}"
    # A brand that this log could not teach keeps the model that it had.
    renamed = {name.casefold(): name for name in present.brands}
    learnt = {renamed.get(name.casefold(), name): one for name, one in trained.predictor.brands.items()}
    if prepared.columns.brand is None:
        learnt = {next(iter(present.brands)): trained.predictor.first}
    made = replace(trained.predictor, brands={**present.brands, **learnt})
    # The mix would leave the level between the old plant's and the new one's.
    made = rebiased(made, replay_on(made, log, Gates()))[0] or made
    return made, f"with brand {', '.join(learnt)} retrained on a mix that is {share:.0%} recent"
