"""Every controller through the log, scored as `assess` scores the log itself."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from drumloop.analysis.regression import moving_mean
from drumloop.analysis.trust import Trust
from drumloop.arrays import Flags, Floats, Ints
from drumloop.control.controller import Controller
from drumloop.production.figures import Scorer
from drumloop.production.finding import Production
from drumloop.progress import progress_of
from drumloop.whatif.day import Day
from drumloop.whatif.loop import Trace, replay
from drumloop.whatif.paths import end_paths, own_paths

AS_LOGGED = "as logged"
OWN_ERROR = 0.1  # even on the right path, a replay of the reading misses the product's spread by up to this share
RANGED = ("iae", "std", "out_of_band", "cpk", "off_spec", "off_spec_mass")


class Scores(NamedTuple):
    """The first six are of steady running."""

    iae: float
    std: float
    peak: float
    out_of_band: float
    cpk: float
    ppk: float
    travel: float
    alarms: float
    mass: float
    off_spec_mass: float
    off_spec: float
    off_spec_head: float
    off_spec_tail: float


@dataclass(frozen=True)
class Estimate:
    """The figures on the plant's own path, and the least and the greatest that the model allows."""

    value: Scores
    low: Scores
    high: Scores

    @classmethod
    def of(cls, replays: Sequence[Scores]) -> "Estimate":
        return cls(replays[0], Scores(*np.min(replays, axis=0).tolist()), Scores(*np.max(replays, axis=0).tolist()))

    def to_dict(self) -> dict[str, Any]:
        ends = {"low": self.low, "high": self.high}
        return self.value._asdict() | {f"{key}_{end}": getattr(ends[end], key) for key in RANGED for end in ends}


@dataclass(frozen=True, eq=False)
class Outcome:
    whole: Estimate
    brands: Mapping[str, Estimate]
    trace: Trace  # on the plant's own path


def replay_all(day: Day, controllers: Sequence[Controller], trust: Trust) -> dict[str, Outcome]:
    """The log itself comes first. Each controller keeps its own model on every path."""
    recorded = day.recorded(controllers[0].model)
    variants = [own_paths(day.plant), *end_paths(day.plant, trust)]
    logged = Trace(recorded.valve, change=np.zeros(len(recorded.valve)), fault=np.zeros(0, dtype=bool))
    outcomes = {AS_LOGGED: _outcome(day, [logged], factors=())}
    with progress_of("Replaying the log", len(controllers) * len(variants)) as advance:
        for controller in controllers:
            readings, traces = day.readings(controller), []
            for paths in variants:
                traces.append(replay(recorded, readings, controller, day.plant, paths))
                advance(1)
            outcomes[controller.name] = _outcome(day, traces, factors=(1 - OWN_ERROR, 1 + OWN_ERROR))
    return outcomes


def changed(made: Production, trace: Trace) -> Production:
    """The same batches, heads and tails, with the reading that the new commands would have given."""
    change = np.where(np.isnan(made.outlet), np.nan, trace.change)
    return replace(made, reading=made.reading + trace.change, outlet=made.outlet + moving_mean(change, made.average))


def _outcome(day: Day, traces: Sequence[Trace], factors: Sequence[float]) -> Outcome:
    """The first trace gives the figures. All of them give the range, with their errors times each factor."""
    brand_rows, band = day.made.brand_rows, day.plant.band
    parts: list[Ints | slice] = [slice(None), *brand_rows.values()]
    scores = [_scores(changed(day.made, traces[0]), band, traces[0], parts)]
    for trace in traces:
        made = changed(day.made, trace)
        for factor in factors:
            scores.append(_scores(replace(made, outlet=made.setpoint + factor * made.error), band, trace, parts))
    whole, *brands = map(Estimate.of, zip(*scores, strict=True))
    return Outcome(whole, dict(zip(brand_rows, brands, strict=True)), traces[0])


def _scores(made: Production, band: float, trace: Trace, parts: Sequence[Ints | slice]) -> list[Scores]:
    scorer, sizes = Scorer(made, band), np.where(made.steady, np.abs(made.error), 0.0)
    moves = np.abs(np.diff(trace.valve, prepend=trace.valve[0]))
    raised = _onsets(trace.fault) if len(trace.fault) else np.full(len(moves), math.nan)
    scores = []
    for rows in parts:
        own = {"iae": sizes[rows].sum() * made.log.dt, "peak": sizes[rows].max()}
        own |= {"travel": moves[rows].sum(), "alarms": raised[rows].sum()}
        figures = vars(scorer.figures(rows)) | own
        scores.append(Scores(*(float(figures[key]) for key in Scores._fields)))
    return scores


def _onsets(flags: Flags) -> Floats:
    return np.asarray(flags & ~np.append(False, flags[:-1]), dtype=float)
