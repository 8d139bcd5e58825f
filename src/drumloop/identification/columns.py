"""Which of a log's columns is which signal."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drumloop.errors import InputError
from drumloop.logs.log import Log
from drumloop.logs.options import STORED_READING, ReadOptions
from drumloop.logs.read import Sources, read_log
from drumloop.logs.table import match_column
from drumloop.models.recipe import OUTLET, THROUGHPUT, VALVE
from drumloop.options import names

DRUM_SIGNALS = (THROUGHPUT, "inlet_moist", "steam_press", "hot_air_temp", "ambient_hum", "ambient_temp")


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
            log.find(mode, "--mode") if mode else match_column(log.columns, "mode") or sibling(log, used[1], "MODE"),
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


def read_columns(source: Sources, reading: ReadOptions, *labels: str | None, **named: Any) -> tuple[Log, Columns]:
    """A log and its columns. `named` are the keywords of `Columns.find`, and `labels` more columns to keep as text.

    What is not named is what the plant file in `reading` has stored.
    """
    named = {key: value or reading.stored.get(key) for key, value in named.items()}
    log = read_log(source, reading.with_labels(named.get("brand"), *labels))
    named["disturbances"] = names(named.get("disturbances"))
    return log, Columns.find(log, **named)


def options_to_store(columns: Columns, reading: ReadOptions) -> dict[str, Any]:
    """The `[log]` table with which a plant file reads the line's next export as this one was read."""
    signals = columns.signals
    disturbances = [name if name == signals[name] else f"{name}={signals[name]}" for name in columns.disturbances]
    options = {"input": signals[VALVE], "output": signals[OUTLET], "disturbances": disturbances * columns.named}
    # A column that is found by its usual name will be found again, and another export may do without it.
    chosen = {key: column for key in ("brand", "mode", "setpoint") if (column := getattr(columns, key))}
    options |= {key: column for key, column in chosen.items() if not match_column([column], key)}
    options |= {key: getattr(reading, key) for key in STORED_READING}
    return {key: list(value) if isinstance(value, tuple) else value for key, value in options.items() if value}


def sibling(log: Log, reading: str, suffix: str) -> str | None:
    """The tag such as `FIC102.OUT` that belongs with a reading such as `FIC102.PV`."""
    name, count = re.subn(r"PV$", suffix, reading, flags=re.IGNORECASE)
    return match_column(log.columns, name) if count else None


def _setpoint_column(log: Log, used: Sequence[str]) -> str | None:
    found = (sibling(log, used[1], "SP"), match_column(log.columns, "setpoint"), match_column(log.columns, "SP"))
    return next((column for column in found if column in log.signals and column not in used), None)
