"""The command that judges a loop from a routine log."""

from pathlib import Path

import typer

from drumloop.cli.declaring import Option, declare, in_panel
from drumloop.cli.learning import COLUMNS, INPUT_RANGE, LEARNING, LOG
from drumloop.cli.options import READING

commands = typer.Typer()

OWN_COLUMNS = in_panel(
    "Columns",
    setpoint=Option(str, "COL|X", "Its column, or its value. Default: the log's own, or the median reading."),
    batch=Option(str, "COL", "The batch's name. Default: batch, or split at long stops."),
    mode=LEARNING["mode"],
    spike=LEARNING["spike"],
)

declare(
    commands,
    "assess",
    "Say how a loop runs today from a routine log, and recommend one thing to do.",
    log=LOG,
    band=Option(float, "X", "The specification, either side of the setpoint. Default: 0.5 for outlet_moist."),
    delay=Option(float, "S", "The dead time. Default: estimated, if the log can show it."),
    input_range=INPUT_RANGE,
    out=Option(Path, "DIR", "A folder for the page and the table of batches."),
    **COLUMNS | OWN_COLUMNS | READING,
)
