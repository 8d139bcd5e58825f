"""How the loop behaves: what its valve does, whether it swings, and how much better it could be."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drumloop.analysis.dead_time import find_dead_time
from drumloop.analysis.floors import Floors, find_floors
from drumloop.analysis.oscillation import find_oscillation, memory
from drumloop.analysis.quality import STEADY
from drumloop.analysis.stiction import find_stiction
from drumloop.arrays import Flags, Floats, runs
from drumloop.identification.columns import sibling
from drumloop.logs.filters import fill_short_gaps
from drumloop.logs.log import Log
from drumloop.models.recipe import OUTLET
from drumloop.production.finding import Production
from drumloop.production.manual import manual_and_limits

BRIDGED = 3  # rows of a spike or a dropout that do not end a stretch
USUAL_DELAY = 0.6  # of the error's memory, in a loop that is tuned neither well nor badly
SAME_PERIOD = 0.15
MOST_OTHER_LOOPS = 10


@dataclass(frozen=True, eq=False)
class Health:
    """Times are in seconds, and shares are of the time that the line runs."""

    manual: Flags
    manual_share: float
    limit_share: float
    travel: float
    travel_per_hour: float
    valve_spread: float
    memory: float
    oscillation: float | None
    swings_with: str | None  # a logged signal that has the same period
    stiction: float | None
    other_stiction: Mapping[str, float]  # by the command's column, in the log's other loops
    delay: float
    delay_source: Literal["given", "estimated", "assumed"]
    floors: Floors | None
    disturbances: tuple[str, ...]  # the columns that were tried


def find_health(made: Production, delay: float | None, input_range: tuple[float, float] | None) -> Health:
    log, valve, steady = made.log, made.valve, made.phase == STEADY
    manual, at_limit = manual_and_limits(made, input_range)
    reading = np.where(steady, fill_short_gaps(made.reading, BRIDGED), np.nan)
    # The controller is judged on the time that it had the valve, unless it hardly ever did.
    judged = steady & ~manual if np.mean(manual[steady]) < 0.8 else steady
    error = np.where(judged, reading - made.setpoint, np.nan)
    remembered = memory(error)
    disturbances = _disturbances(made, steady)

    source: Literal["given", "estimated", "assumed"] = "given"
    if delay is None:
        found = find_dead_time(valve, reading, list(disturbances.values()), remembered)
        source = "assumed" if found is None else "estimated"
        delay = log.dt * (int(USUAL_DELAY * remembered) if found is None else found)

    floors = find_floors(error, disturbances, delay / log.dt, remembered, made.average)
    telling = [fill_short_gaps(disturbances[column], BRIDGED) for column in floors.signals] if floors else []
    period = find_oscillation(error, log.dt)
    causes = disturbances | {made.columns.setpoint: made.setpoint} if made.columns.setpoint else disturbances
    travel = float(np.abs(np.diff(valve[np.isfinite(valve)])).sum())
    return Health(
        manual=manual,
        manual_share=float(np.mean(manual[made.running])),
        limit_share=float(np.mean(at_limit[made.running])),
        travel=travel,
        travel_per_hour=travel / (np.count_nonzero(made.running & np.isfinite(valve)) * log.dt / 3600),
        valve_spread=_spread_within_runs(np.where(steady, valve, np.nan)),
        memory=remembered * log.dt,
        oscillation=period,
        swings_with=_swinging(causes, judged, period, log.dt) if period else None,
        stiction=find_stiction(valve, reading, made.setpoint, log.dt, telling),
        other_stiction=_other_stiction(log, made.columns.signals[OUTLET], steady),
        delay=delay,
        delay_source=source,
        floors=floors,
        disturbances=tuple(disturbances),
    )


def _disturbances(made: Production, steady: Flags) -> dict[str, Floats]:
    """By column: the named ones, and the flow."""
    columns = [made.columns.signals[name] for name in made.columns.disturbances]
    signals = {column: made.log.signal(column, "--disturbance") for column in filter(None, (*columns, made.flow))}
    return {column: np.where(steady, values, np.nan) for column, values in signals.items()}


def _spread_within_runs(values: Floats) -> float:
    squares = [np.var(values[run]) * (run.stop - run.start) for run in runs(np.isfinite(values))]
    return float(np.sqrt(sum(squares) / max(np.isfinite(values).sum(), 1)))


def _swinging(signals: Mapping[str, Floats], rows: Flags, period: float, dt: float) -> str | None:
    for column, values in signals.items():
        own = find_oscillation(np.where(rows, values, np.nan), dt)
        if own and abs(own / period - 1) < SAME_PERIOD:
            return column
    return None


def _other_stiction(log: Log, outlet: str, steady: Flags) -> dict[str, float]:
    """In a cascade the valve belongs to an inner loop, which hides its sticking from the outer one."""
    commands = {name: sibling(log, name, "OUT") or sibling(log, name, "OP") for name in log.signals if name != outlet}
    loops = [(reading, command) for reading, command in commands.items() if command and command in log.signals]
    found = {}
    for reading, command in loops[:MOST_OTHER_LOOPS]:
        setpoint = log.signals.get(sibling(log, reading, "SP") or "")
        if band := find_stiction(log.signal(command), np.where(steady, log.signal(reading), np.nan), setpoint, log.dt):
            found[command] = band
    return found
