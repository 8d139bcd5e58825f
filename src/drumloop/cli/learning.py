"""The commands that read a log and learn from it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer

from drumloop.cli.declaring import Call, Option, argument, declare, in_panel, switch
from drumloop.cli.options import GATES, READING, REPORT, Pair, named_values

commands = typer.Typer()

LOG = argument(list[Path], "LOG...", "One or more exports: CSV, text, gzip, xlsx or Parquet.")
PREDICTOR_FILE = argument(Path, "PREDICTOR", "A file from `train`.")
INPUT_RANGE = Option(Pair, "LOW HIGH", "The input's limits. Default: from the log.")
REPORT_BESIDE = Option(Path, "FILE.html", "A page with plots. Default: beside --out.")
COLUMNS = in_panel(
    "Columns",
    input=Option(str, "COL", "What is moved. Default: valve."),
    output=Option(str, "COL", "What is controlled. Default: outlet_moist."),
    disturbances=Option(list[str], "COL", "Repeatable; inlet_flow=FT101 also renames it. Default: the drum's signals."),
    brand=Option(str, "COL", "The product being run. Default: brand."),
)
PREPARING = in_panel(
    "Preparing",
    input_before=Option(float, "X", "Where the input rested before the log."),
    spike=Option(float, "X", "The output's largest true jump. Default: from the log."),
)
LEARNING = PREPARING | in_panel(
    "Preparing",
    mode=Option(str, "COL", "The column of manual or automatic. Default: mode, or a guess."),
    setpoint=Option(str, "COL", "Its changes count as a test signal. Default: setpoint or SP."),
    model=Option(str, "KIND", "first-order, second-order, integrating, or the default: auto."),
    loop=Option(str, "auto|open|closed", "Whether a controller was running. Default: auto."),
    keep_manual=switch("Keep manual spells in which the valve stood still."),
)


def _with_report_beside(name: str) -> Call:
    """Without --report, the page goes beside --out, unless that is a device or a pipe."""

    def call(function: Callable[..., Any], given: dict[str, Any]) -> Any:
        out = given.get("out")
        if out and out.name and (out.is_file() or not out.exists()):
            given.setdefault("report", out.with_name(f"{out.stem}.{name}.html"))
        return function(**given)

    return call


declare(
    commands,
    "clean",
    "Turn a historian's export into a tidy table, and say what was dropped and why.",
    log=LOG,
    out=Option(Path, "F", "The tidy CSV to write. Without it, only report."),
    **READING,
)
declare(
    commands,
    "identify",
    "Fit gain, lags and delay to a log, judge the fit, and write a plant file.",
    _with_report_beside("identify"),
    log=LOG,
    out=Option(Path, "plant.toml", "A plant file for `compare`."),
    report=REPORT_BESIDE,
    input_range=INPUT_RANGE,
    **COLUMNS | LEARNING | READING,
)
declare(
    commands,
    "train",
    "Train an Elman predictor on a log, and score it beside simple baselines.",
    _with_report_beside("train"),
    log=LOG,
    out=Option(Path, "F", "The predictor file to write.", required=True),
    report=REPORT_BESIDE,
    forms=Option(list[str], "NAME", "elman, two-layer, classic or standalone. Default: search."),
    units=Option(list[int], "N", "A size to try. Repeatable."),
    period=Option(float, "S", "Default: an eighth of the delay."),
    optimizer=Option(str, "NAME", "adam, or the default: levenberg-marquardt."),
    seed=Option(int, "N", "For the starting weights. Default: 0."),
    **COLUMNS | LEARNING | READING,
    **in_panel(
        "Preparing",
        split_by=Option(str, "COL", "Hold out whole shifts or batches."),
        dynamic_weight=Option(float, "X", "Weigh dynamic stretches, as in 2.5. Default: 1."),
        low_pass=switch("Filter the valve at 0.1 Hz."),
        wavelet=switch("Denoise the disturbances, causally."),
    ),
)
declare(
    commands,
    "replay",
    "Score a predictor on a log, one dead time ahead, and pass or fail it.",
    predictor=PREDICTOR_FILE,
    log=LOG,
    report=REPORT,
    **GATES | COLUMNS | PREPARING | READING,
)
declare(
    commands,
    "preset",
    "Find the valve whose predicted steady outlet is nearest a setpoint.",
    predictor=PREDICTOR_FILE,
    setpoint=Option(float, "X", "The outlet to come to rest on.", required=True),
    at=named_values("--at", "A condition. Default: the training log's mean."),
    brand=Option(str, "NAME", "Default: the one logged longest."),
    input_range=INPUT_RANGE,
)
