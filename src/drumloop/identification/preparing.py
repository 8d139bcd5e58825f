"""From a log to a dataset: the stretches to learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from drumloop.arrays import Floats
from drumloop.errors import InputError
from drumloop.identification.believing import bad_readings, believed
from drumloop.identification.columns import Columns
from drumloop.identification.dataset import Dataset
from drumloop.identification.rows import Stretch
from drumloop.logs.filters import fill_short_gaps, low_pass, wavelet_denoise
from drumloop.logs.log import Dropped, Log, note
from drumloop.logs.stretches import guess_manual, shows_stops, usable_stretches
from drumloop.models.recipe import OUTLET, THROUGHPUT, VALVE

ONLY_BRAND = "A"


@dataclass(frozen=True)
class Preparation:
    """The keywords that say how a log is prepared for a fit.

    Attributes:
        input_before: Where the input rested before the first row.
        keep_manual: Keep manual spells in which the valve stood still.
        spike: The outlet's largest believable jump. By default from the log.
        low_pass: Filter the valve at 0.1 Hz.
        wavelet: Denoise the disturbances, causally.
    """

    input_before: float | None = None
    keep_manual: bool = False
    spike: float | None = None
    low_pass: bool = False
    wavelet: bool = False

    def __post_init__(self) -> None:
        if self.input_before is not None and not np.isfinite(self.input_before):
            raise InputError(f"--input-before is {self.input_before}. Give a finite number.")
        if self.spike is not None and not self.spike > 0:
            raise InputError(f"--spike is {self.spike}. Give a size above 0, or inf to keep every reading.")


@dataclass(frozen=True, eq=False)
class Prepared:
    log: Log
    columns: Columns
    dataset: Dataset
    dropped: tuple[Dropped, ...]
    idle: Mapping[str, str] = field(default_factory=dict)  # disturbances that were left out, and why


def prepare(log: Log, columns: Columns, how: Preparation | None = None, every_signal: bool = False) -> Prepared:
    """Unless `every_signal` is needed, a disturbance that tells nothing is left out."""
    how = how or Preparation()
    values = {name: log.signal(column) for name, column in columns.signals.items()}
    idle = {name: why for name in columns.disturbances if not every_signal and (why := _why_idle(values[name]))}
    inputs = (VALVE, *(name for name in columns.disturbances if name not in idle))
    # A valve that stands still for most of the log is a step test, whatever a guess at manual would say.
    guessing = not columns.mode and guess_manual(values[VALVE], log.dt).mean() < 0.5
    usable = usable_stretches(
        log,
        [columns.signals[name] for name in inputs],
        valve=columns.signals[VALVE] if not how.keep_manual and (guessing or columns.mode) else None,
        flow=flow_column(log, columns, inputs),
        brand=columns.brand,
        mode=None if how.keep_manual else columns.mode,
        shortest=3 * log.dt,
    )
    dropped = [*log.dropped, *usable.left_out]
    readings = {name: np.where(usable.flags, values[name], np.nan) for name in (*inputs, OUTLET)}
    stretches = []
    if np.isfinite(readings[OUTLET]).any():
        bad = bad_readings(readings[OUTLET], readings[VALVE], how.spike)
        note(dropped, columns.signals[OUTLET], bad.sum(), "spikes")
        readings[OUTLET][bad] = np.nan
        for name in (*inputs[1:], OUTLET):
            readings[name] = believed(readings[name], name, columns.signals[name], how.spike, dropped)
        for one in usable.stretches:
            known = np.isfinite(readings[OUTLET][one.rows])
            parts = [_filtered(readings[name][one.rows], name, log.dt, how) for name in (*inputs, OUTLET)]
            before = how.input_before if one.rows.start == np.argmax(np.isfinite(values[VALVE])) else None
            if known.any() and np.isfinite(parts).all():
                brand = one.brand or ONLY_BRAND
                setpoint = _held(log.signal(columns.setpoint)[one.rows]) if columns.setpoint else None
                setpoint = setpoint if setpoint is not None and np.isfinite(setpoint[0]) else None
                inputs_read = np.array(parts[:-1])
                stretches.append(Stretch(inputs_read, parts[-1], brand, known, one.rows.start, before, setpoint))
    if not stretches:
        reasons = "; ".join(map(str, usable.left_out)) or "the input and the output are never known together"
        raise InputError(f"{log.source} has no usable stretch: {reasons}. Export a spell in which the line runs.")
    return Prepared(log, columns, Dataset(inputs, stretches, log.dt), tuple(dropped), idle)


def flow_column(log: Log, columns: Columns, inputs: Sequence[str]) -> str | None:
    """The column that tells when the line stands: the throughput, or else one that behaves like it."""
    if THROUGHPUT in inputs:
        flow = columns.signals[THROUGHPUT]
        return flow if np.nanmedian(log.signal(flow)) >= 0 else None
    valve, outlet, *disturbances = columns.signals.values()
    others = [name for name in (*disturbances, *log.signals) if name not in (valve, outlet)]
    return next((name for name in others if shows_stops(log.signal(name), log.signal(valve), log.signal(outlet))), None)


def _why_idle(values: Floats) -> str | None:
    if np.isnan(values).mean() > 0.5:
        return "is missing from most of the log"
    return "never changes" if np.nanmin(values) == np.nanmax(values) else None


def _held(values: Floats) -> Floats:
    """Without gaps, unless nothing is known."""
    if not np.isnan(values).any():
        return values
    values = fill_short_gaps(values, len(values))
    return np.where(np.isnan(values), values[np.argmax(np.isfinite(values))], values)


def _filtered(values: Floats, name: str, dt: float, how: Preparation) -> Floats:
    values = _held(values)
    if name == VALVE:
        return low_pass(values, dt) if how.low_pass else values
    return wavelet_denoise(values) if how.wavelet and name != OUTLET else values
