"""The options that several groups of commands share, each declared once."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drumloop.cli.declaring import Option, in_panel
from drumloop.errors import InputError

Pair = tuple[float, float]


def pairs(option: str, given: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.rpartition("="))
        if not (name and equals and value):
            raise InputError(f"{option} {text}: write it as NAME=VALUE, with one {option} for each.")
        if name.casefold() in map(str.casefold, found):
            raise InputError(f"{option} {name} is given twice. Keep one.")
        found[name] = value
    return found


def named_values(flag: str, text: str) -> Option:
    return Option(list[str], "NAME=X", text, flag, parse=partial(pairs, flag))


PLANT = Option(str, "P", "A file, or drum, ratio-drum, fopdt, second-order or integrating. Default: drum.")
PREDICTOR = Option(Path, "F", "From `train`. Default: learn one from a simulated log.")
SEED = Option(int, "N", "Default: the scenario's own.")
REPORT = Option(Path, "FILE.html", "A page with tables and plots.")

READING = in_panel(
    "Reading the file",
    plant=Option(str, "F", "A file from `identify`, whose columns and reading options serve as defaults."),
    time=Option(str, "COL", "The time column, if it is not found."),
    dt=Option(float, "S", "Seconds between rows, for a file without times."),
    date_order=Option(str, "dmy|mdy|ymd", "For dates such as 03/04/2026."),
    encoding=Option(str, "NAME", "The text encoding, such as shift_jis."),
    decimal=Option(str, ".|,", "The decimal mark, for numbers such as 4,000."),
    sheet=Option(str, "NAME", "The sheet of a workbook."),
    hold=Option(list[str], "COL", "A tag that is logged on change. Repeatable."),
    good=Option(list[str], "CODE", "A quality code that means good. Repeatable."),
)
GATES = in_panel(
    "Gates",
    band=Option(float, "X", "The outlet's band, either side of the setpoint. Default: the plant's."),
    mae=Option(float, "X", "The mean absolute error must be under this. Default: 0.4 bands."),
    max_error=Option(float, "X", "So must the largest error. Default: the band."),
    over=Option(float, "X", "An error that counts as large. Default: 0.6 bands."),
    share_over=Option(float, "X", "The share of large errors must be under this. Default: 0.05."),
)
