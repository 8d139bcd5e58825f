"""When an operator had the valve, and when it stood at a limit."""

import numpy as np

from drumloop.arrays import Flags, Floats, runs
from drumloop.logs.stretches import guess_manual, held_labels, manual_from_mode
from drumloop.production.finding import Production


def manual_and_limits(made: Production, input_range: tuple[float, float] | None) -> tuple[Flags, Flags]:
    log, valve, mode = made.log, made.valve, made.columns.mode
    moves = np.count_nonzero(np.abs(np.diff(valve)) > 0)
    if mode:
        manual = manual_from_mode(held_labels(log, mode), valve, f"{log.source}, column {mode!r}")
    else:  # a valve that hardly ever moves has no controller behind it
        manual = np.full(len(log), moves < min(50, 0.05 * len(log)))
    low, high = input_range or _limits(valve[made.running & ~manual & np.isfinite(valve)])
    margin = 1e-3 * (np.nanmax(valve) - np.nanmin(valve))
    at_limit = (valve <= low + margin) | (valve >= high - margin)
    if not mode:
        manual = manual | (guess_manual(valve, log.dt) & ~at_limit)
    return manual, at_limit & ~manual


def _limits(valve: Floats) -> tuple[float, float]:
    """An end of the valve's range is a limit if the valve rests there, and not just once unless at 0 or 100."""

    def is_limit(end: float) -> bool:
        return bool(np.mean(valve == end) > 0.01) and (end in (0, 100) or len(runs(valve == end)) > 2)

    if not len(valve):
        return -np.inf, np.inf
    low, high = float(valve.min()), float(valve.max())
    return low if is_limit(low) else -np.inf, high if is_limit(high) else np.inf
