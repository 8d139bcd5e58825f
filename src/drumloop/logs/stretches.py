"""The stretches of a log that a model may learn from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drumloop.arrays import Flags, Floats, runs
from drumloop.errors import InputError
from drumloop.logs.filters import fill_short_gaps
from drumloop.logs.log import Dropped, Labels, Log, note

BRIEF = 10.0  # seconds of manual, or of missing values, that do not end a stretch
STOPPED = 0.2  # of the running flow

_MANUAL = re.compile(r"man.*|m|hand|i?man|local|off|手动", re.I)
_AUTOMATIC = re.compile(r"auto?.*|a|r?cas.*|remote|on|自动|串级", re.I)


@dataclass(frozen=True)
class Stretch:
    rows: slice
    brand: str | None


@dataclass(frozen=True, eq=False)
class Usable:
    stretches: tuple[Stretch, ...]
    flags: Flags  # the rows that lie in a stretch
    left_out: tuple[Dropped, ...]


def usable_stretches(
    log: Log,
    signals: Sequence[str],
    *,
    valve: str | None = None,
    flow: str | None = None,
    brand: str | None = None,
    mode: str | None = None,
    keep_step_tests: bool = True,
    settle: float = 120.0,
    shortest: float = 0.0,
) -> Usable:
    """Cut a log at gaps in `signals`, at stops of `flow`, at changes of `brand` and at manual spells.

    Manual spells come from `mode`, or else are guessed from `valve`; one in which the valve is stepped is
    a step test. `settle` seconds are left out after each stop and brand change, and so are stretches under
    `shortest` seconds. Gaps of up to BRIEF seconds stay inside a stretch, still as NaN.
    """
    usable = np.ones(len(log), dtype=bool)
    left_out: list[Dropped] = []

    def leave_out(rows: Flags, reason: str) -> None:
        note(left_out, log.source, (rows & usable).sum(), f"rows {reason}")
        usable[rows] = False

    brief, settling = int(BRIEF / log.dt), round(settle / log.dt)
    for name in signals:
        leave_out(_longer_than(np.isnan(log.signal(name)), min(max(brief, 1), 10)), f"in gaps of {name}")
    if flow:
        rate = log.signal(flow)
        leave_out(_extended(rate < STOPPED * np.nanquantile(rate, 0.95), settling), "in or just after stops")
    brands = held_labels(log, brand or None)
    codes = brands.codes
    changes = np.append(False, (codes[1:] != codes[:-1]) & (codes[:-1] >= 0))
    if brand:
        leave_out(codes < 0, "of unknown brand")
        leave_out(_extended(changes, settling), "just after brand changes")
    moves = log.signal(valve) if valve else None
    if mode:
        manual = manual_from_mode(log.label(mode, "--mode"), moves, f"{log.source}, column {mode!r}")
    else:
        manual = guess_manual(moves, log.dt) if moves is not None else np.zeros(len(log), dtype=bool)
    manual = _longer_than(manual, brief)
    if keep_step_tests and moves is not None:
        for spell in runs(manual):
            manual[spell] = not (np.abs(np.diff(moves[spell])) > 0).any()
    leave_out(manual, "in manual" if mode else "in which the valve stood still, as in manual")
    complete = np.all([np.isfinite(log.signal(name)) for name in signals] or [usable], axis=0)
    stretches, kept = [], np.zeros(len(log), dtype=bool)
    for run in runs(usable):
        known = np.flatnonzero(complete[run]) + run.start
        if known.size and (known[-1] + 1 - known[0]) * log.dt >= shortest:
            rows = slice(int(known[0]), int(known[-1]) + 1)
            stretches.append(Stretch(rows, brands.names[int(codes[rows.start])] if brand else None))
            kept[rows] = True
    leave_out(~kept, "in stretches too short to use, or at their incomplete ends")
    return Usable(tuple(stretches), kept, tuple(left_out))


def held_labels(log: Log, column: str | None) -> Labels:
    """A label holds through a gap. Rows before the first one, and all rows if there is no column, are -1."""
    if column is None:
        return Labels((), np.full(len(log), -1))
    labels = log.label(column)
    codes = fill_short_gaps(np.where(labels.codes < 0, np.nan, labels.codes), len(log))
    return Labels(labels.names, np.nan_to_num(codes, nan=-1).astype(np.int64))


def shows_stops(flow: Floats, valve: Floats, outlet: Floats) -> bool:
    """Whether a signal is the flow of a line that stops: it varies, now and then it is nil, and the outlet's probe
    then reads an empty belt although the valve stays where it was."""
    known = np.isfinite(flow) & np.isfinite(valve) & np.isfinite(outlet)
    if not known.any() or np.nanmin(flow) > 0.02 * np.nanmax(flow):
        return False
    flow, valve, outlet = flow[known], valve[known], outlet[known]
    level = np.quantile(flow, 0.95)
    stopped, running = np.abs(flow) < 0.02 * level, flow > 0.5 * level
    if stopped.mean() < 0.01 or len(np.unique(flow[running])) < 20:
        return False
    low, usual, high = np.quantile(outlet[running], [0.25, 0.5, 0.75])
    empties = usual - np.median(outlet[stopped]) > max(abs(usual) / 2, 5 * (high - low))
    least, most = np.quantile(valve[running], [0.01, 0.99])
    return bool(empties and least <= np.median(valve[stopped]) <= most)


def guess_manual(valve: Floats, dt: float) -> Flags:
    """Flag where a valve that a controller keeps moving stands still, away from the ends of its range."""
    moves = np.flatnonzero(np.abs(np.diff(valve)) > 0) + 1
    if len(moves) < 50:  # a step test, with no controller at work to compare with
        return np.zeros(len(valve), dtype=bool)
    longest = max(60 / dt, 10 * float(np.quantile(np.diff(moves), 0.9)))
    edges = np.concatenate([[0], moves, [len(valve)]])
    levels = valve[edges[:-1]]
    still = (np.diff(edges) > longest) & ~np.isin(levels, (0, 100))
    # An operator's step may be the highest in the log too, but it adjoins a spell that is at neither end.
    for spell in runs(still):
        still[spell] = not np.isin(levels[spell], (np.nanmin(valve), np.nanmax(valve))).all()
    return np.repeat(still, np.diff(edges))


def manual_from_mode(mode: Labels, valve: Floats | None, where: str) -> Flags:
    named = [code for code, name in enumerate(mode.names) if _MANUAL.fullmatch(name)]
    if named or all(_AUTOMATIC.fullmatch(name) for name in mode.names) or len(mode.names) == 1:
        return np.isin(mode.codes, named)
    if valve is None:
        raise InputError(f"{where}: cannot tell which of {', '.join(mode.names[:6])} is manual. Write 'manual'.")
    # Vendors number their modes differently, but in manual the valve seldom moves.
    moving = np.append(False, np.abs(np.diff(valve)) > 0)
    known = mode.codes >= 0
    activity = np.bincount(mode.codes[known], moving[known]) / np.maximum(np.bincount(mode.codes[known]), 1)
    return np.isin(mode.codes, np.flatnonzero(activity < activity.max() / 2))


def _longer_than(flags: Flags, rows: int) -> Flags:
    long = np.zeros(len(flags), dtype=bool)
    for run in runs(flags):
        long[run] = run.stop - run.start > rows
    return long


def _extended(flags: Flags, rows: int) -> Flags:
    """The flagged rows, and `rows` more after each."""
    return ~np.isnan(fill_short_gaps(np.where(flags, 1.0, np.nan), rows))
