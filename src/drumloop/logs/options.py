"""What a user can say about a log that the file does not say itself."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from pydantic import ConfigDict

from drumloop.config.load import Source, load
from drumloop.errors import InputError
from drumloop.options import names
from drumloop.settings import Settings, StoredOptions

DATE_ORDERS = ("dmy", "mdy", "ymd")
LABEL_COLUMNS = ("brand", "batch", "shift")
STORED_READING = ("time", "dt", "date_order", "encoding", "decimal", "sheet", "hold", "good")


class _PlantFile(Settings):
    """As much of one as reading needs."""

    model_config = ConfigDict(extra="ignore")
    log: StoredOptions = StoredOptions()


def _codes(given: str | int | Iterable[str | int] | None) -> tuple[str, ...]:
    """One code, several, or several with commas between them, as text."""
    if given is None:
        return ()
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(code.strip() for one in listed for code in str(one).split(",") if code.strip())


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of every function that reads a log.

    Attributes:
        time: The time column, if it is not found.
        dt: The seconds between rows. With a time column, the step of the grid.
        date_order: `dmy`, `mdy` or `ymd`, for dates such as 03/04/2026.
        encoding: Such as `shift_jis`.
        decimal: The decimal mark, for numbers such as 4,000.
        sheet: Of a workbook.
        hold: Tags that are logged on change, where their stamps do not show it.
        labels: Columns to keep as text even if they hold numbers.
        good: The quality codes that mean good, where the file does not show it.
        plant: A plant file from `identify`. The reading options and columns that it stored serve as defaults.
    """

    time: str | None = None
    dt: float | None = None
    date_order: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    hold: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()
    good: tuple[str, ...] = ()
    plant: Source | None = None

    def __post_init__(self) -> None:
        unset = [name for name in STORED_READING if getattr(self, name) in (None, ())]
        vars(self).update({name: self.stored[name] for name in unset if name in self.stored})
        vars(self).update(hold=names(self.hold), good=_codes(self.good))
        if self.dt is not None and not 1e-6 <= self.dt <= 1e8:
            raise InputError(f"--dt is {self.dt}. Give the seconds between samples, from 1e-6 to 1e8.")
        if self.date_order is not None and self.date_order.lower() not in DATE_ORDERS:
            raise InputError(f"--date-order is {self.date_order!r}. Choose from: {', '.join(DATE_ORDERS)}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is {self.decimal!r}. Choose '.' or ','.")

    @cached_property
    def stored(self) -> Mapping[str, Any]:
        """The plant file's `[log]` table."""
        return {} if self.plant is None else load("plants", self.plant, _PlantFile).log.model_dump(exclude_none=True)

    def with_labels(self, *columns: str | None) -> Self:
        return replace(self, labels=(*self.labels, *filter(None, columns)))

    def is_label(self, column: str) -> bool:
        return column.casefold() in (name.strip().casefold() for name in (*LABEL_COLUMNS, *self.labels))
