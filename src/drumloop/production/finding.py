"""What a log says was made: when product passed the outlet's probe, in which batch, and how far off its setpoint."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.signal import correlate

from drumloop.analysis.oscillation import memory
from drumloop.analysis.quality import EMPTY, HEAD, STEADY, phases
from drumloop.analysis.regression import moving_mean
from drumloop.arrays import Flags, Floats, Ints, runs
from drumloop.errors import InputError
from drumloop.identification.believing import believed
from drumloop.identification.columns import Columns
from drumloop.identification.preparing import flow_column
from drumloop.logs.filters import fill_short_gaps
from drumloop.logs.log import Dropped, Labels, Log
from drumloop.logs.stretches import STOPPED, held_labels
from drumloop.models.recipe import OUTLET, VALVE

Target = float | Mapping[str, float]  # one setpoint, or one for each brand

LONGEST_TRANSIT = 1800.0  # seconds
HEAD_LENGTH, TAIL_LENGTH = 3.0, 1.5  # response times
BETWEEN_BATCHES = 300.0  # seconds; a shorter stop is a break within a batch
LONGEST_AVERAGE = 15.0  # seconds
AVERAGES_PER_MEMORY = 7  # means this short lose about 2% of the true spread
FEWEST_STEADY = 20
MOST_SPIKES = 0.005  # of the readings


class Lot(NamedTuple):
    """One batch."""

    name: str
    brand: str | None
    rows: slice


@dataclass(frozen=True, eq=False)
class Production:
    """Each array has a value for each row of the log. Spans of time are counted in rows."""

    log: Log
    columns: Columns
    reading: Floats  # NaN in gaps, at spikes and while the probe is frozen
    setpoint: Floats
    outlet: Floats  # the reading, with the probe's noise averaged out
    running: Flags  # product enters
    phase: Ints  # at the probe
    masses: Floats  # that pass the probe; hours where there is no flow
    lots: tuple[Lot, ...]
    flow: str | None
    response: int  # how long the line takes to answer
    average: int
    has_setpoint: bool  # or else median readings stand for it
    dropped: tuple[Dropped, ...]

    @property
    def valve(self) -> Floats:
        return self.log.signal(self.columns.signals[VALVE])

    @property
    def error(self) -> Floats:
        return self.outlet - self.setpoint

    @property
    def steady(self) -> Flags:
        return np.asarray((self.phase == STEADY) & np.isfinite(self.error))

    @cached_property
    def brand_rows(self) -> dict[str, Ints]:
        rows = np.arange(len(self.log))
        return {
            name: np.concatenate([rows[lot.rows] for lot in self.lots if lot.brand == name])
            for name in dict.fromkeys(lot.brand for lot in self.lots)
            if name is not None
        }


def find_production(
    log: Log, columns: Columns, batch: str | None, target: Target | None, spike: float | None
) -> Production:
    column = columns.signals[OUTLET]
    valve, logged = log.signal(columns.signals[VALVE], "--input"), log.signal(column, "--output")
    brands, batches = (held_labels(log, name) for name in (columns.brand, batch))
    flow = flow_column(log, columns, list(columns.signals))
    rate = fill_short_gaps(log.signal(flow), len(log)) if flow else np.ones(len(log))
    running = rate > STOPPED * np.nanquantile(rate, 0.95)
    setpoint = _setpoint(log, columns, target, brands, np.where(running, logged, np.nan))
    if not flow:
        running = ~_stands(valve, logged, setpoint)
    _require_steady(log, running & np.isfinite(logged - setpoint))

    # The scale is at the inlet, so what it weighs meets the probe later.
    transit = _transit(running, logged, round(LONGEST_TRANSIT / log.dt)) if flow else 0
    leaf = _later(running, transit)
    response = transit or _memory_of_middles(logged - setpoint, leaf)
    brands, batches = (Labels(one.names, _later(one.codes, transit)) for one in (brands, batches))
    lots = _lots(leaf, brands, batches, max(round(BETWEEN_BATCHES / log.dt), 3 * transit))
    phase = _phases(leaf, lots, response)

    believed, mended = _without_faults(np.where(phase == STEADY, logged, np.nan), setpoint, column, spike)
    reading = np.where(phase == STEADY, believed, logged)
    has_setpoint = target is not None or columns.setpoint is not None
    if not has_setpoint:
        places = np.searchsorted([lot.rows.start for lot in lots], np.arange(len(log)), "right")
        setpoint = _medians(believed, brands.codes if brands.names else places)
    _require_steady(log, np.isfinite(believed - setpoint))
    average = min(memory(believed - setpoint) // AVERAGES_PER_MEMORY, round(LONGEST_AVERAGE / log.dt)) or 1
    outlet = setpoint + moving_mean(reading - setpoint, average)
    masses = np.where((phase != EMPTY) & np.isfinite(outlet), _later(rate * running, transit) * log.dt / 3600, 0.0)
    made = reading, setpoint, outlet, running, phase, np.nan_to_num(masses)
    return Production(log, columns, *made, lots, flow, response, average, has_setpoint, (*log.dropped, *mended))


def _without_faults(
    reading: Floats, setpoint: Floats, column: str, spike: float | None
) -> tuple[Floats, list[Dropped]]:
    """NaN at spikes and where the probe froze. Jumps that are common are the loop's own, and must stay in."""
    dropped: list[Dropped] = []
    kept = believed(reading, OUTLET, column, spike, dropped)
    spikes = sum(entry.count for entry in dropped if entry.reason == "spikes")
    if spike is None and spikes > MOST_SPIKES * np.isfinite(reading).sum():
        low, high = np.nanquantile(reading - setpoint, [0.1, 0.9])
        return _without_faults(reading, setpoint, column, float(2.5 * (high - low)) or math.inf)
    return kept, dropped


def _require_steady(log: Log, rows: Flags) -> None:
    if (count := np.count_nonzero(rows)) < FEWEST_STEADY:
        raise InputError(
            f"{log.source} has {count} rows of steady running with a reading and a setpoint, and {FEWEST_STEADY} are "
            "needed. Export a longer spell in which the line runs."
        )


def _setpoint(log: Log, columns: Columns, target: Target | None, brands: Labels, reading: Floats) -> Floats:
    """As given, or as logged, or else each brand's median reading."""
    if isinstance(target, Mapping):
        if unknown := [name for name in brands.names if name not in target]:
            raise InputError(f"--setpoint has no value for the brand {unknown[0]!r}. Give one for each brand.")
        if not brands.names:
            raise InputError("--setpoint gives a value for each brand, but the log has no brands. Name --brand.")
        return np.array([*(float(target[name]) for name in brands.names), np.nan])[brands.codes]
    if target is not None:
        return np.full(len(log), float(target))
    if columns.setpoint:
        return fill_short_gaps(log.signal(columns.setpoint, "--setpoint"), len(log))
    return _medians(reading, brands.codes)


def _medians(values: Floats, groups: Ints) -> Floats:
    frame = pl.DataFrame({"value": values, "group": groups}, nan_to_null=True)
    return frame.select(pl.median("value").over("group")).to_series().to_numpy()


def _stands(valve: Floats, reading: Floats, setpoint: Floats) -> Flags:
    """Stops in a log that has no flow: the loop is shut off, or the probe reads an empty belt while the valve waits."""
    known = np.isfinite(valve + reading - setpoint)
    if not known.any():
        return known
    low, high = valve[known].min(), valve[known].max()
    nil = np.maximum(np.abs(setpoint), np.abs(reading)) < 0.02 * np.quantile(reading[known], 0.9)
    stands = nil & (valve <= low + 0.01 * (high - low))
    for run in runs(~stands) if stands.any() else ():
        # The ramps of a setpoint that follows the line down to nothing belong to the stop.
        up = np.flatnonzero(setpoint[run] >= 0.9 * np.median(np.nan_to_num(setpoint[run])))
        if up.size:
            stands[run.start : run.start + up[0]] = stands[run.start + up[-1] + 1 : run.stop] = True
    scatter = np.quantile(np.abs(reading - setpoint)[known], 0.25)
    for run in runs((setpoint > 0) & (setpoint - reading > np.maximum(0.5 * setpoint, 30 * scatter))):
        moves = np.diff(valve[run])
        # A valve at the end of its range is not waiting: it has failed to reach the setpoint.
        stands[run] |= len(moves) > 10 and np.mean(moves == 0) > 0.8 and np.mean(valve[run] == high) < 0.5
    return np.asarray(stands)


def _transit(running: Flags, reading: Floats, longest: int) -> int:
    """The shift that best matches the flow's stops to the probe's empty belt, or 0 if the probe shows none."""
    usual = np.nanmedian(reading[running])
    away = np.abs(reading - usual)
    empty = away > max(0.4 * abs(usual), 6 * np.nanmedian(away[running]))
    if running.all() or not empty.any():
        return 0
    overlaps = correlate(empty * 1.0, ~running * 1.0)[len(running) - 1 :][: longest + 1].round()
    if overlaps.max() < 0.3 * min(empty.sum(), (~running).sum()):
        return 0
    # A probe that is empty for longer than the flow stops, or for less, matches equally well over a range of shifts.
    edges = np.count_nonzero(np.diff(running))
    return int(np.flatnonzero(overlaps >= overlaps.max() - edges).mean())


def _later(values: np.ndarray, rows: int) -> np.ndarray:
    return np.concatenate([np.repeat(values[:1], rows), values[: len(values) - rows]])


def _memory_of_middles(error: Floats, leaf: Flags) -> int:
    """The error's memory, away from the heads and tails whose length is still to be found."""
    middles = np.full(len(error), np.nan)
    for run in runs(leaf):
        edge = (run.stop - run.start) // 5
        middles[run.start + edge : run.stop - edge] = error[run.start + edge : run.stop - edge]
    return memory(middles)


def _lots(leaf: Flags, brands: Labels, batches: Labels, long_stop: int) -> tuple[Lot, ...]:
    """A batch ends where its name or its brand changes. Where batches have no names, a long stop ends one too."""
    ends = {0, len(leaf), *(np.flatnonzero((np.diff(brands.codes) != 0) | (np.diff(batches.codes) != 0)) + 1).tolist()}
    if not batches.names:
        ends |= {(run.start + run.stop) // 2 for run in runs(~leaf) if run.stop - run.start >= long_stop}
    lots: list[Lot] = []
    for start, stop in pairwise(sorted(ends)):
        if leaf[start:stop].any():
            batch, brand = batches.codes[start], brands.codes[start]
            name = batches.names[batch] if batch >= 0 else str(len(lots) + 1)
            lots.append(Lot(name, brands.names[brand] if brand >= 0 else None, slice(start, stop)))
    return tuple(lots)


def _phases(leaf: Flags, lots: tuple[Lot, ...], response: int) -> Ints:
    head, tail = math.ceil(HEAD_LENGTH * response), math.ceil(TAIL_LENGTH * response)
    phase = np.full(len(leaf), EMPTY)
    for lot in lots:
        # The rows on either side show whether the leaf has an edge at the batch's own ends.
        start, stop = max(lot.rows.start - 1, 0), lot.rows.stop + 1
        phase[lot.rows] = phases(leaf[start:stop], head, tail)[lot.rows.start - start : lot.rows.stop - start]
    for before, lot in pairwise(lots):
        if lot.brand != before.brand:  # a change of brand has a head even if the line never stops
            first = phase[lot.rows][:head]
            first[first == STEADY] = HEAD
    return phase
