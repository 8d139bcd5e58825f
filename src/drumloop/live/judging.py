"""A predictor's last hours on the line: the `replay` verdict, drift, and whether a candidate does better."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from drumloop.arrays import Floats, Ints
from drumloop.errors import InputError
from drumloop.identification.columns import Columns
from drumloop.identification.preparing import Preparation, prepare
from drumloop.live.versions import Trial
from drumloop.logs.log import Log
from drumloop.logs.table import match_column
from drumloop.models.predictor import Predictor
from drumloop.models.recipe import OUTLET
from drumloop.simulation.scenario import DRUM_BAND
from drumloop.training.gates import Gates, share_of
from drumloop.training.replay_result import Replay
from drumloop.training.replaying import replay_log

WINDOW = 7200.0  # seconds of running line behind a verdict, and behind a new bias
DRIFT_WINDOW, DRIFT_LIMIT = 3600.0, 0.3  # seconds, and points on the drum
MARGIN = 0.02  # errors nearer than this share are a draw
FREE_RUN_MARGIN = 0.1


@dataclass(frozen=True)
class Verdict:
    """What `replay` says of the latest window."""

    version: int | None
    passed: bool
    failures: tuple[str, ...]
    mae: float
    max_error: float
    share_over: float
    bias: float
    free_run_mae: float

    @classmethod
    def of(cls, replay: Replay, version: int | None) -> "Verdict":
        errors = replay.mae, replay.max_error, replay.share_over, replay.bias, replay.free_run_mae
        return cls(version, replay.passed, replay.failures, *errors)

    def __str__(self) -> str:
        subject = f"Version {self.version}" if self.version else "The predictor"
        return (
            f"{subject} {'passes' if self.passed else 'fails'}: mean error {self.mae:.3f}, "
            f"largest {self.max_error:.3f}, bias {self.bias:+.3f}, free run {self.free_run_mae:.3f}. "
            f"{' '.join(self.failures)}"
        ).strip()


def columns_for(predictor: Predictor, names: Collection[str], where: str) -> Columns:
    """Each signal under its name in the training log, or else under its own."""
    stored = predictor.provenance

    def find(name: str, trained_as: str | None) -> str | None:
        return next(filter(None, (match_column(list(names), one) for one in (trained_as, name) if one)), None)

    signals = {}
    for name in (predictor.inputs[0], OUTLET, *predictor.inputs[1:]):
        if (column := find(name, stored.get("columns", {}).get(name))) is None:
            raise InputError(f"{where} has no {name!r}, which the predictor needs. Add that tag, under that name.")
        signals[name] = column
    return Columns(signals, find("brand", stored.get("brand")), find("mode", stored.get("mode")))


def replay_on(predictor: Predictor, log: Log, gates: Gates) -> Replay:
    columns = columns_for(predictor, log.columns, log.source)
    return replay_log(predictor, prepare(log, columns, Preparation(keep_manual=True), every_signal=True), gates)


def latest(replay: Replay, period: float, seconds: float) -> Ints:
    """The last scored periods that add up to `seconds`. Stops and gaps do not count."""
    scored = np.flatnonzero(np.isfinite(replay.columns["predicted"]))
    return scored[-max(round(seconds / period), 1) :]


def free_run_errors(columns: Mapping[str, Floats], rows: Ints) -> Floats:
    return columns["free_run"][rows] - columns["measured"][rows]


def drift_of(replay: Replay, period: float) -> float:
    """The free run's mean absolute error over the last hour; NaN until there is an hour."""
    rows = latest(replay, period, DRIFT_WINDOW)
    if len(rows) < round(DRIFT_WINDOW / period):
        return math.nan
    return float(np.abs(free_run_errors(replay.columns, rows)).mean())


def drift_limit_for(band: float, given: float | None) -> float:
    return share_of(band, DRIFT_LIMIT / DRUM_BAND) if given is None else given


def drift_alarm(drift: float, limit: float) -> str | None:
    return f"Drift: the free run has been off by {drift:.3g} for an hour, over {limit:g}." if drift > limit else None


def trial_of(candidate: Verdict, present: Verdict | None) -> Trial:
    """The offset estimate hides a bias from the prediction, so on a draw there the free run decides."""
    if not candidate.passed or present is None:
        account = " ".join(candidate.failures) or "It passed the gates."
        return Trial(against=present.version if present else None, won=candidate.passed, account=account)
    ratio = candidate.mae / present.mae if present.mae else math.inf
    steadier = candidate.free_run_mae < (1 - FREE_RUN_MARGIN) * present.free_run_mae
    account = (
        f"Its mean error is {candidate.mae:.3f} against {present.mae:.3f}, "
        f"and in free run {candidate.free_run_mae:.3f} against {present.free_run_mae:.3f}."
    )
    return Trial(against=present.version, won=ratio < 1 - MARGIN or (ratio < 1 + MARGIN and steadier), account=account)
