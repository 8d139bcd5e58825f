"""Turning a plant's export into a tidy table."""

from typing import Any

import numpy as np
import polars as pl

from drumloop.logs.read import Log, ReadOptions, Sources, read_log, source_paths
from drumloop.options import sort_options
from drumloop.storage import PathLike, check_outputs, write_csv


def clean(log: Sources, out: PathLike | None = None, **options: Any) -> Log:
    """Read one or several exports onto a regular time grid.

    Args:
        log: One or several files, a polars or pandas frame, a dict of arrays, or a `Log`.
        out: The tidy CSV to write.
        **options: Those of `ReadOptions`.

    Returns:
        The signals by name, with NaN for bad values, and in `dropped` what was left out and why.

    Examples:
        >>> log = drumloop.clean("export.csv")
        >>> outlet = log.signal("outlet_moist")
    """
    check_outputs([*source_paths(log), options.get("plant")], out)
    tidy = read_log(log, *sort_options(options, ReadOptions))
    if out is not None:
        write_csv(out, _with_iso_times(tidy))
    return tidy.with_files(out=out)


def _with_iso_times(log: Log) -> pl.DataFrame:
    table = log.to_frame()
    if log.start is None:
        return table
    micros = table["time"].dt.microsecond().to_numpy()
    fraction = "%.6f" if np.any(micros % 1000) else "%.3f" if micros.any() else ""
    zone = log.start.isoformat(timespec="seconds")[19:]
    return table.with_columns(pl.col("time").dt.strftime(f"%Y-%m-%dT%H:%M:%S{fraction}{zone}"))
