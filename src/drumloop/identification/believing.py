"""Which readings to believe: not spikes, bursts of them, or a probe that has frozen."""

import numpy as np

from drumloop.arrays import Flags, Floats, runs
from drumloop.logs.filters import bursts, despike, noise_level
from drumloop.logs.log import Dropped, note
from drumloop.logs.table import match_column
from drumloop.models.recipe import OUTLET

MOISTURE_SPIKE = 2.0  # points
SPIKE_PERSISTS, LONGEST_BURST, LONGEST_DELAY = 3, 40, 300  # samples


def bad_readings(outlet: Floats, valve: Floats, spike: float | None) -> Flags:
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


def believed(values: Floats, name: str, column: str, spike: float | None, dropped: list[Dropped]) -> Floats:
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
        jump = spike or (min(jump, MOISTURE_SPIKE) if match_column([column], OUTLET) else jump)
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
