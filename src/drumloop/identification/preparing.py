"""From a log to a dataset: which columns, which stretches, and which readings to believe."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from drumloop.arrays import Flags, Floats, runs
from drumloop.errors import InputError
from drumloop.identification.dataset import Dataset
from drumloop.identification.rows import Stretch
from drumloop.logs.filters import bursts, despike, fill_short_gaps, low_pass, noise_level, wavelet_denoise
from drumloop.logs.log import Dropped, Log, note
from drumloop.logs.stretches import guess_manual, shows_stops, usable_stretches
from drumloop.logs.table import match_column
from drumloop.models.recipe import OUTLET, THROUGHPUT, VALVE

DRUM_SIGNALS = (THROUGHPUT, "inlet_moist", "steam_press", "hot_air_temp", "ambient_hum", "ambient_temp")
ONLY_BRAND = "A"
MOISTURE_SPIKE = 2.0  # points
SPIKE_PERSISTS, LONGEST_BURST, LONGEST_DELAY = 3, 40, 300  # samples


@dataclass(frozen=True)
class Columns:
    """The log's column for each signal: the valve, the outlet, then the disturbances."""

    signals: Mapping[str, str]
    brand: str | None = None
    mode: str | None = None
    named: bool = False  # the user chose the disturbances
    setpoint: str | None = None

    @classmethod
    def find(
        cls,
        log: Log,
        input: str | None = None,
        output: str | None = None,
        disturbances: Sequence[str] = (),
        brand: str | None = None,
        mode: str | None = None,
        setpoint: str | None = None,
    ) -> "Columns":
        """What is not named is looked for under the drum's names. A disturbance is `COLUMN` or `SIGNAL=COLUMN`."""
        signals = {VALVE: log.find(input or VALVE, "--input"), OUTLET: log.find(output or OUTLET, "--output")}
        for wanted in disturbances:
            name, column = cls.signal_and_column(log, wanted)
            if name in signals:
                raise InputError(f"--disturbance {wanted}: there is already a signal {name!r}. Write NAME={column}.")
            signals[name] = column
        if not disturbances:
            for name in DRUM_SIGNALS:
                if (found := match_column(list(log.signals), name)) and found not in signals.values():
                    signals[name] = found
        used = list(signals.values())
        if twice := [column for column in used if used.count(column) > 1]:
            raise InputError(f"{log.source}: column {twice[0]!r} is named twice. Give each signal its own column.")
        return cls(
            signals,
            log.find(brand, "--brand") if brand else match_column(log.columns, "brand"),
            log.find(mode, "--mode") if mode else match_column(log.columns, "mode"),
            bool(disturbances),
            log.find(setpoint, "--setpoint") if setpoint else _setpoint_column(log, used),
        )

    @staticmethod
    def signal_and_column(log: Log, wanted: str) -> tuple[str, str]:
        name, equals, column = str(wanted).partition("=")
        if not equals or wanted in log:
            name = column = log.find(wanted, "--disturbance")
        drum_name = next((one for one in DRUM_SIGNALS if match_column([name], one)), None)
        return drum_name or name.strip(), log.find(column, "--disturbance")

    @property
    def disturbances(self) -> list[str]:
        return list(self.signals)[2:]


def _setpoint_column(log: Log, used: Sequence[str]) -> str | None:
    """One named so; or, beside an outlet such as `MIC101.PV`, its own `MIC101.SP`."""
    unused = [column for column in log.signals if column not in used]
    names = (re.sub(r"PV$", "SP", used[1], flags=re.IGNORECASE), "setpoint", "SP")
    return next((found for name in names if (found := match_column(unused, name))), None)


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
        flow=_flow_column(log, columns, inputs),
        brand=columns.brand,
        mode=None if how.keep_manual else columns.mode,
        shortest=3 * log.dt,
    )
    dropped = [*log.dropped, *usable.left_out]
    readings = {name: np.where(usable.flags, values[name], np.nan) for name in (*inputs, OUTLET)}
    stretches = []
    if np.isfinite(readings[OUTLET]).any():
        bad = _bad_readings(readings[OUTLET], readings[VALVE], how.spike)
        note(dropped, columns.signals[OUTLET], bad.sum(), "spikes")
        readings[OUTLET][bad] = np.nan
        for name in (*inputs[1:], OUTLET):
            readings[name] = _believed(readings[name], name, columns.signals[name], how, dropped)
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


def _flow_column(log: Log, columns: Columns, inputs: Sequence[str]) -> str | None:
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


def _bad_readings(outlet: Floats, valve: Floats, spike: float | None) -> Flags:
    """Spikes and longer bursts, unless a quick process may be jumping with a quickly switched valve."""
    changes = np.abs(np.diff(outlet[np.isfinite(outlet)]))
    if not changes.any():
        return np.zeros(len(outlet), dtype=bool)
    rounding = changes[changes > 0].min()
    jump = spike or max(7 * noise_level(outlet), 3 * float(np.quantile(changes, 0.9)), 2.5 * rounding)
    if _follows_valve(np.abs(np.diff(outlet)) > jump, valve):
        return np.zeros(len(outlet), dtype=bool)
    return bursts(outlet, jump, LONGEST_BURST)


def _follows_valve(jumps: Flags, valve: Floats) -> bool:
    """Whether most of the outlet's jumps come one fixed delay after the valve's, and many of those have one."""
    switches = np.flatnonzero(np.abs(np.diff(valve)) > 0.1 * (np.nanmax(valve) - np.nanmin(valve)))[:1000]
    near = np.convolve(jumps, np.ones(2)) > 0
    starts = np.count_nonzero(np.diff(near[: switches.max(initial=0) + LONGEST_DELAY], prepend=False)) / 2
    matched = np.pad(near, (0, LONGEST_DELAY))[switches[:, None] + np.arange(LONGEST_DELAY)].sum(axis=0).max()
    return bool(matched >= max(0.6 * starts, 0.3 * len(switches), 2))


def _believed(values: Floats, name: str, column: str, how: Preparation, dropped: list[Dropped]) -> Floats:
    """NaN in place of spikes, and of an outlet that has frozen."""
    finite = values[np.isfinite(values)]
    if len(finite) < 10:
        return values
    low, high = np.quantile(finite, [0.01, 0.99])
    jump = max(8 * noise_level(finite), 3 * float(np.quantile(np.abs(np.diff(finite)), 0.9)))
    if name != OUTLET:
        jump = max(jump, 1.5 * (high - low))  # disturbances do step, and a held step would count as delay
    else:
        jump = max(jump, 0.2 * (high - low))
        jump = how.spike or (min(jump, MOISTURE_SPIKE) if match_column([column], OUTLET) else jump)
    kept = despike(values, jump, SPIKE_PERSISTS) if jump > 0 else values.copy()
    note(dropped, column, len(finite) - np.isfinite(kept).sum(), "spikes")
    if name == OUTLET:
        frozen = _frozen(values)
        note(dropped, column, frozen.sum(), "frozen readings")
        kept[frozen] = np.nan
    return kept


def _frozen(values: Floats) -> Flags:
    """Long repeats of a reading that otherwise keeps changing. One at the end of its range has saturated."""
    repeats, frozen = np.append(False, np.diff(values) == 0), np.zeros(len(values), dtype=bool)
    changes = np.flatnonzero(np.abs(np.diff(values)) > 0)
    if len(changes) > 100 and noise_level(values) > 0.2 * np.nanmin(np.abs(np.diff(values))[changes]):
        longest = max(30, 10 * np.quantile(np.diff(changes), 0.95))
        ends = (np.nanmin(values), np.nanmax(values))
        for run in runs(repeats):
            frozen[run] = run.stop - run.start > longest and values[run.start] not in ends
    return frozen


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
