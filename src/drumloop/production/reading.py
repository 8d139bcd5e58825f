"""From an export and the options that name its columns to what was made."""

import re
from dataclasses import replace
from typing import Any

from drumloop.identification.columns import read_columns
from drumloop.logs.log import Log
from drumloop.logs.read import ReadOptions, Sources
from drumloop.logs.table import match_column
from drumloop.production.finding import Production, Target, find_production


def read_production(
    source: Sources,
    reading: ReadOptions,
    setpoint: str | Target | None,
    spike: float | None,
    batch: str | None = None,
    **named: Any,
) -> Production:
    """`named` are the other keywords of `Columns.find`."""
    log, columns = read_columns(source, reading, batch, **named, **({"setpoint": None} if setpoint is None else {}))
    setpoint_column, target = _column_or_target(log, setpoint)
    if setpoint is not None:
        columns = replace(columns, setpoint=setpoint_column and log.find(setpoint_column, "--setpoint"))
    batch = log.find(batch, "--batch") if batch else match_column(log.columns, "batch")
    return find_production(log, columns, batch, target, spike)


def _column_or_target(log: Log, setpoint: str | Target | None) -> tuple[str | None, Target | None]:
    """Text names a column, unless the log has no such column and the text is a number."""
    if isinstance(setpoint, str):
        if setpoint in log or not re.fullmatch(r"[-+]?\d+\.?\d*", setpoint.strip()):
            return setpoint, None
        return None, float(setpoint)
    return None, setpoint
