"""`identify`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from drumloop.identification.brand_fit import loop_kind, model_kind
from drumloop.identification.columns import options_to_store, read_columns
from drumloop.identification.judging import identify_log
from drumloop.identification.plant_file import refuse_edited, refuse_reserved, write_plant
from drumloop.identification.preparing import Preparation, prepare
from drumloop.identification.result import Identification
from drumloop.logs.read import ReadOptions, Sources, source_paths
from drumloop.options import sort_options
from drumloop.progress import OnProgress, reports_progress
from drumloop.simulation.plant import load_plant
from drumloop.storage import PathLike, check_outputs


@reports_progress
def identify(
    log: Sources,
    input: str | None = None,
    output: str | None = None,
    disturbances: Sequence[str] = (),
    out: PathLike | None = None,
    *,
    report: PathLike | None = None,
    brand: str | None = None,
    mode: str | None = None,
    setpoint: str | None = None,
    model: str = "auto",
    loop: str = "auto",
    input_range: tuple[float, float] | None = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> Identification:
    """Fit a path for the valve and each disturbance, per brand, and say whether it can be trusted.

    Args:
        log: One or several files, a polars or pandas frame, a dict of arrays, or a `Log`.
        input: The column of what is moved. By default `valve`.
        output: The column of what is controlled. By default `outlet_moist`.
        disturbances: Their columns; `"inlet_flow=FT101"` also renames one. By default the drum's signals.
        out: The plant file to write, unless the verdict is `unusable`. One that you edited is never replaced.
        report: An HTML page of the data against the model.
        brand: The column of the product being run.
        mode: The column that says manual or automatic.
        setpoint: The column of the controller's setpoint, whose changes then count as a test signal.
        model: `first-order`, `second-order` or `integrating`, if the log is not to decide.
        loop: `open` or `closed`, if the log is not to decide.
        input_range: The input's limits.
        progress: Gets each step's label and the share that is done. Returning False cancels.
        **options: Those of `ReadOptions` and `Preparation`.

    Examples:
        >>> found = drumloop.identify("export.csv", out="plant.toml")
        >>> path = found.gain, found.time_constant, found.delay
    """
    check_outputs(source_paths(log), out, report)
    if out is not None:
        refuse_edited(out)
    reading, how = sort_options(options, ReadOptions, Preparation)
    closed_loop, kind = loop_kind(loop), model_kind(model)
    check_outputs([reading.plant], report=report)
    named = {"input": input, "output": output, "disturbances": disturbances}
    read, columns = read_columns(log, reading, **named, brand=brand, mode=mode, setpoint=setpoint)
    prepared = prepare(read, columns, how)
    refuse_reserved(prepared)
    result = identify_log(prepared, closed_loop, input_range, kind)
    if result.plant is not None:
        result = replace(result, plant={**result.plant, "log": options_to_store(columns, reading)})
    if out is not None and result.plant is not None:
        load_plant(result.plant)
        result = replace(result, backup=write_plant(out, result.plant, f"Verdict: {result.verdict}. {result.reason}"))
    if report is not None:
        from drumloop.identification.page import write_identification

        write_identification(result, report)
    return result.with_files(out=out if result.plant else None, report=report)
