"""`assess`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from drumloop.assessment.advice import advise
from drumloop.assessment.health import find_health
from drumloop.assessment.result import Assessment
from drumloop.errors import InputError
from drumloop.logs.read import ReadOptions, Sources, source_paths
from drumloop.logs.table import match_column
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.options import require_positive, sort_options
from drumloop.production.figures import Scorer
from drumloop.production.finding import Target
from drumloop.production.reading import read_production
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import DRUM_BAND
from drumloop.storage import PathLike, check_outputs, check_report_folder, write_csv

REPORT, BATCHES = "assessment.html", "batches.csv"


def assess(
    log: Sources,
    input: str | None = None,
    output: str | None = None,
    disturbances: Sequence[str] = (),
    out: PathLike | None = None,
    *,
    setpoint: str | Target | None = None,
    band: float | None = None,
    delay: float | None = None,
    brand: str | None = None,
    batch: str | None = None,
    mode: str | None = None,
    input_range: tuple[float, float] | None = None,
    spike: float | None = None,
    **options: Any,
) -> Assessment:
    """Say how a loop runs today, and recommend one thing to do. It needs a routine log, and no model.

    Args:
        log: One or several files, a polars or pandas frame, a dict of arrays, or a `Log`.
        input: The column of what is moved. By default `valve`.
        output: The column of what is controlled. By default `outlet_moist`.
        disturbances: Their columns; `"inlet_flow=WT100"` names the flow. By default the drum's signals.
        out: A folder for the page and the table of batches.
        setpoint: Its column, a number, or a number for each brand. By default the log's own, or the median reading.
        band: The specification, either side of the setpoint. By default 0.5 for `outlet_moist`, and otherwise none.
        delay: The dead time in seconds. By default it is estimated, if the log can show it.
        brand: The column of the product being run.
        batch: The column that names the batch. Without one, batches end at long stops.
        mode: The column that says manual or automatic.
        input_range: The input's limits. By default from the log.
        spike: The outlet's largest believable jump. By default from the log.
        **options: Those of `ReadOptions`. A `plant` also gives the band and the dead time.

    Examples:
        >>> today = drumloop.assess("export.csv", band=0.5)
        >>> headline = today.std, today.off_spec, today.recommendation
    """
    _check(band, delay, input_range)
    check_report_folder(out)
    for name in (REPORT, BATCHES) if out is not None else ():
        check_outputs(source_paths(log), Path(out or "") / name)
    (reading,) = sort_options(options, ReadOptions)
    named = {"input": input, "output": output, "disturbances": disturbances, "brand": brand, "mode": mode}
    made = read_production(log, reading, setpoint, spike, batch, **named)
    if reading.plant is not None:
        plant = load_plant(reading.plant)
        band = band or plant.band
        delay = plant.first.delay if delay is None else delay
    if band is None and match_column([made.columns.signals[OUTLET]], OUTLET):
        band = DRUM_BAND

    scorer = Scorer(made, band)
    whole, by_brand = scorer.figures(), scorer.by_brand()
    by_batch = tuple(scorer.figures(lot.rows) for lot in made.lots)
    health = find_health(made, delay, input_range)
    advice = advise(whole, health, made.columns.signals[VALVE])
    result = Assessment(made, band, whole, by_brand, by_batch, health, advice)
    if out is None:
        return result
    from drumloop.assessment.page import write_assessment

    write_assessment(result, Path(out) / REPORT)
    write_csv(Path(out) / BATCHES, result.to_frame())
    return result.with_files(report=Path(out) / REPORT, table=Path(out) / BATCHES)


def _check(band: float | None, delay: float | None, input_range: tuple[float, float] | None) -> None:
    require_positive(band=band)
    if delay is not None and not 0 <= delay < math.inf:
        raise InputError(f"--delay is {delay:g}. Give the dead time in seconds, from 0 up.")
    if input_range is not None and not input_range[0] < input_range[1]:
        raise InputError(f"--input-range is {input_range[0]:g} {input_range[1]:g}. Give the lower limit first.")
