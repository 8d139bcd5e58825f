"""`train` and `replay`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from drumloop.errors import InputError
from drumloop.identification.columns import Columns, read_columns
from drumloop.identification.plant_file import refuse_reserved
from drumloop.identification.preparing import Preparation, prepare
from drumloop.logs.read import Log, ReadOptions, Sources, read_log, source_paths
from drumloop.models.predictor import Predictor
from drumloop.models.predictor_file import save_predictor
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.options import names, sort_options
from drumloop.progress import OnProgress, reports_progress
from drumloop.storage import PathLike, check_outputs
from drumloop.training.gates import GateOptions, band_of
from drumloop.training.replay_result import Replay
from drumloop.training.replaying import replay_log
from drumloop.training.result import Trained, predictor_of
from drumloop.training.trainer import TrainingOptions, train_on


@reports_progress
def train(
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
    progress: OnProgress | None = None,
    **options: Any,
) -> Trained:
    """Train a predictor per brand: the paths that `identify` finds, and an Elman network for what they miss.

    Args:
        log: One or several files, a polars or pandas frame, a dict of arrays, or a `Log`.
        input: The column of what is moved. By default `valve`.
        output: The column of what is controlled. By default `outlet_moist`.
        disturbances: Their columns; `"inlet_flow=FT101"` also renames one. By default the drum's signals.
        out: The predictor file to write, unless the log is `unusable`.
        report: An HTML page of scores and loss curves.
        brand: The column of the product being run.
        mode: The column that says manual or automatic.
        setpoint: The column of the controller's setpoint, whose changes then count as a test signal.
        progress: Gets each step's label and the share that is done. Returning False cancels.
        **options: Those of `TrainingOptions`, `ReadOptions` and `Preparation`.

    Examples:
        >>> trained = drumloop.train("export.csv", out="predictor.npz", units=8)
    """
    check_outputs(source_paths(log), out, report)
    reading, how, training = sort_options(options, ReadOptions, Preparation, TrainingOptions)
    check_outputs([reading.plant], out, report)
    named = {"input": input, "output": output, "disturbances": disturbances}
    read, columns = read_columns(log, reading, training.split_by, **named, brand=brand, mode=mode, setpoint=setpoint)
    prepared = prepare(read, columns, how)
    refuse_reserved(prepared)
    trained = train_on(prepared, training)
    if trained.predictor is not None:
        provenance = {**trained.predictor.provenance, "time": reading.time, "dt": reading.dt}
        predictor = replace(trained.predictor, provenance=provenance)
        trained = replace(trained, predictor=predictor)
        if out is not None:
            save_predictor(predictor, out)
    if report is not None:
        from drumloop.training.page import write_training

        write_training(trained, report)
    return trained.with_files(out=out if trained.passed else None, report=report)


def replay(
    predictor: PathLike | Predictor | Trained,
    log: Sources,
    input: str | None = None,
    output: str | None = None,
    disturbances: Sequence[str] = (),
    *,
    report: PathLike | None = None,
    brand: str | None = None,
    **options: Any,
) -> Replay:
    """Score a predictor on a log, one dead time ahead, against gates on its errors.

    Columns that are not named are looked for under their names in the training log, and then the drum's.

    Args:
        predictor: A file from `train`, its result, or a `Predictor`.
        log: One or several files, a polars or pandas frame, a dict of arrays, or a `Log`.
        input: The column of what is moved. By default `valve`.
        output: The column of what is controlled. By default `outlet_moist`.
        disturbances: Their columns; `"inlet_flow=FT101"` also renames one. By default the drum's signals.
        report: An HTML page of the prediction against the log.
        brand: The column of the product being run.
        **options: Those of `GateOptions`, `ReadOptions` and `Preparation`.

    Examples:
        >>> passed = drumloop.replay("predictor.npz", "export.csv", mae=0.15).passed
    """
    check_outputs([*source_paths(log), predictor], report=report)
    reading, how, gates = sort_options({"keep_manual": True, **options}, ReadOptions, Preparation, GateOptions)
    check_outputs([reading.plant], report=report)
    input, output = input or reading.stored.get("input"), output or reading.stored.get("output")
    disturbances, brand = disturbances or reading.stored.get("disturbances", ()), brand or reading.stored.get("brand")
    loaded = predictor_of(predictor)
    limits, stored = gates.for_band(band_of(loaded)), loaded.provenance
    read = _read_as_in_training(log, reading.with_labels(brand or stored.get("brand")), stored)
    brand = brand or (stored["brand"] if stored.get("brand") and stored["brand"] in read else None)
    columns = _columns_for(loaded, read, input, output, names(disturbances), brand)
    result = replay_log(loaded, prepare(read, columns, how, every_signal=True), limits)
    if report is not None:
        from drumloop.training.page import write_replay

        write_replay(result, report)
    return result.with_files(report=report)


def _read_as_in_training(log: Sources, reading: ReadOptions, stored: Mapping[str, Any]) -> Log:
    """The training log's --time or --dt serves for a file that cannot be read without."""
    try:
        return read_log(log, reading)
    except InputError as refusal:
        time, dt = stored.get("time"), stored.get("dt")
        if reading.time or reading.dt or not (time or dt):
            raise
        try:
            return read_log(log, replace(reading, time=time, dt=dt))
        except InputError:
            raise refusal from None


def _columns_for(
    predictor: Predictor,
    log: Log,
    input: str | None,
    output: str | None,
    disturbances: Sequence[str],
    brand: str | None,
) -> Columns:
    """A disturbance is `SIGNAL=COLUMN`; bare columns stand for the predictor's signals in their order."""
    stored, signals = predictor.provenance.get("columns", {}), predictor.inputs[1:]

    def column(name: str) -> str:
        return next((one for one in (stored.get(name, name), name) if one in log), stored.get(name, name))

    given = {}
    for index, wanted in enumerate(disturbances):
        name, own = Columns.signal_and_column(log, wanted)
        if name not in signals and ("=" in wanted or len(disturbances) != len(signals)):
            known = ", ".join(signals) or "none"
            raise InputError(f"--disturbance {wanted}: write SIGNAL=COLUMN. The predictor's signals are: {known}.")
        given[name if name in signals else signals[index]] = own
    if absent := [name for name in signals if name not in given and column(name) not in log]:
        raise InputError(
            f"{log.source} has no column {column(absent[0])!r}, which the predictor reads. "
            f"Name it with --disturbance {absent[0]}=COLUMN."
        )
    found = Columns.find(log, input or column(VALVE), output or column(OUTLET), (), brand)
    own_columns = {name: given.get(name) or log.find(column(name)) for name in signals}
    return replace(found, signals={name: found.signals[name] for name in (VALVE, OUTLET)} | own_columns)
