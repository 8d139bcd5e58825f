"""A predictor against a log that it has not seen."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from types import MappingProxyType

import numpy as np

from drumloop.arrays import Floats
from drumloop.errors import InputError
from drumloop.identification.preparing import Prepared
from drumloop.identification.rows import Rows, noise_filter, whiten
from drumloop.logs.filters import noise_level
from drumloop.logs.log import Log
from drumloop.models.predictor import Predictor
from drumloop.threads import one_thread
from drumloop.training.ahead import dead_time_steps, predict_ahead, predictable
from drumloop.training.gates import Gates
from drumloop.training.replay_result import Moment, Replay
from drumloop.training.steady import from_first_readings

WORST = 10
RIGHT_WAY = 0.7  # the least share of feedforward moves


@one_thread()
def replay_log(predictor: Predictor, prepared: Prepared, gates: Gates) -> Replay:
    dataset, log = prepared.dataset, prepared.log
    samples = _samples_per_period(predictor, log)
    predictor = replace(predictor, sample_time=log.dt)
    known = [name.casefold() for name in predictor.brands]
    parts, horizons, wrong_way, notes = [], {}, [], []
    trained_on = predictor.provenance.get("hash"), predictor.provenance.get("columns")
    if trained_on == (log.hash, prepared.columns.signals):
        notes.append("The predictor was trained on this log, so these figures flatter it.")
    for number, name in enumerate(dataset.brands):
        index = known.index(name.casefold()) if name.casefold() in known else 0
        if name.casefold() not in known and prepared.columns.brand:
            notes.append(f"Brand {name} has no model of its own, so that of {next(iter(predictor.brands))} was used.")
        rows = dataset.all_rows(name, samples, lead_in=True)
        unknown_past = rows.age == 0
        unknown_past[0] = dataset.of_brand(name)[0].before is None
        rows = from_first_readings(rows, predictor, unknown_past, index)
        path = list(predictor.brands.values())[index].paths[0]
        steps, scored = dead_time_steps(path, rows.period), predictable(rows, path)
        predicted, free = predict_ahead(predictor, rows, index)
        agreed, valve_is_right = _directions(predictor, rows.weighted(scored), index, steps)
        if not valve_is_right:
            wrong_way.append(f"The outlet of brand {name} answers the valve the other way round.")
        horizons[name] = steps * rows.period
        parts.append(
            {
                "time": log.time[rows.position],
                "valve": np.where(rows.age > 0, rows.inputs[0], np.nan),
                "measured": np.where(rows.weight > 0, rows.outlet, np.nan),
                "predicted": np.where(scored, predicted, np.nan),
                "last_value": np.where(scored, np.roll(rows.outlet, steps), np.nan),
                "free_run": free,
                "brand": np.full(len(rows), number),
                "agreed": agreed,
            }
        )
    order = np.argsort(np.concatenate([part["time"] for part in parts]))
    columns = {key: np.concatenate([part[key] for part in parts])[order] for key in parts[0]}
    brands, agreed = columns.pop("brand"), columns.pop("agreed")
    errors, free_errors = (gates.score(columns[key], columns["measured"]) for key in ("predicted", "free_run"))
    if not errors.scored:
        needed = 3 * predictor.first.paths[0].response_time
        raise InputError(f"{log.source} is too short to replay. Give unbroken stretches of over {needed:.3g} s.")
    right_way = float(np.nanmean(agreed)) if np.isfinite(agreed).sum() >= 20 else math.nan
    if right_way < RIGHT_WAY:
        wrong_way.append(f"Feedforward would push the right way in only {right_way:.0%} of its larger moves.")
    failures = (*gates.failures(errors), *wrong_way, *_other_units(predictor, prepared))
    for column in columns.values():
        column.flags.writeable = False
    worst = []
    for row in _worst_rows(np.abs(columns["predicted"] - columns["measured"]), columns["time"], horizons):
        time, reading, prediction = (float(columns[key][row]) for key in ("time", "measured", "predicted"))
        when = (log.start + timedelta(seconds=time)).isoformat() if log.start else time
        worst.append(Moment(when, dataset.brands[int(brands[row])], reading, prediction, prediction - reading))
    return Replay(
        *errors,
        not failures,
        failures,
        MappingProxyType(horizons),
        gates.score(columns["last_value"], columns["measured"]),
        free_errors.mae,
        free_errors.rmse,
        right_way,
        tuple(worst),
        MappingProxyType(columns),
        gates,
        tuple(notes),
        prepared,
    )


def _samples_per_period(predictor: Predictor, log: Log) -> int:
    samples = round(predictor.period / log.dt)
    if not math.isclose(samples * log.dt, predictor.period, rel_tol=5e-3):
        raise InputError(
            f"{log.source} has a row every {log.dt:g} s, which does not divide the predictor's period of "
            f"{predictor.period:g} s. Give --dt {predictor.sample_time:g}, or train with a --period that it divides."
        )
    return samples


def _other_units(predictor: Predictor, prepared: Prepared) -> Iterator[str]:
    """The offset estimate hides an input in a smaller unit, which then no longer moves the prediction."""
    for index, name in enumerate(prepared.dataset.inputs):
        seen = predictor.statistics.get(name)
        median = np.median(np.concatenate([one.inputs[index] for one in prepared.dataset.stretches]))
        if seen and seen.low > 0 and not seen.low / 5 < median < 5 * seen.high:
            yield (
                f"{prepared.columns.signals[name]} is about {median:.3g}, and was {seen.low:.4g} to "
                f"{seen.high:.4g} in training. Check its unit."
            )


def _directions(predictor: Predictor, rows: Rows, brand: int, steps: int) -> tuple[Floats, bool]:
    """Feedforward pushes the right way if the model has the sign of both the disturbances and the valve.

    Returns 1 or 0 for each of the larger changes that it foresees with the valve held, by whether the outlet,
    net of the valve's part, went that way; and whether the log bears out the valve's sign.
    """
    scored, agreed = rows.weight > 0, np.full(len(rows), np.nan)
    if scored.sum() < 50:
        return agreed, True
    inputs, free = rows.inputs.copy(), rows.free_run(predictor, brand)
    inputs[0] = list(predictor.brands.values())[brand].nominal[0]
    held, missed = replace(rows, inputs=inputs).free_run(predictor, brand), rows.outlet - free
    foreseen, innovation = (values - np.roll(values, steps) for values in (held, missed))
    sizes = np.abs(foreseen)
    visible = 3 * noise_level(rows.outlet[scored])  # on a quiet line nothing is foreseen
    larger = scored & (sizes > max(np.quantile(sizes[scored], 0.8), 0.5 * rows.spread(innovation), visible))
    agreed[larger] = ((foreseen + innovation) * foreseen > 0)[larger]
    taps = np.convolve(noise_filter(np.diff(missed, prepend=missed[0]), rows.weight), [1, -1])
    effect, error = (whiten(values, taps)[scored] for values in (free - held, missed))
    return agreed, bool(effect @ (effect + error) >= -3 * np.std(error) * np.linalg.norm(effect))


def _worst_rows(sizes: Floats, time: Floats, horizons: Mapping[str, float]) -> list[int]:
    """One upset is one moment, however many periods it lasts."""
    rows, sizes = list[int](), np.nan_to_num(sizes, nan=-1.0)
    while len(rows) < WORST and sizes.max() >= 0:
        rows.append(int(np.argmax(sizes)))
        sizes[np.abs(time - time[rows[-1]]) <= max(horizons.values())] = -1.0
    return rows
