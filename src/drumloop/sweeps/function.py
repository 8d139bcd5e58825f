"""`sweep`."""

import tomllib
from pathlib import Path

from drumloop.analysis.box import Range
from drumloop.analysis.trust import Trust
from drumloop.config.files import to_toml
from drumloop.config.load import Source, files_read
from drumloop.control.build import load_controller
from drumloop.errors import InputError
from drumloop.options import require_seed
from drumloop.progress import OnProgress, reports_progress
from drumloop.runs.commissioning import PredictorSource, build_controllers
from drumloop.runs.excerpt import excerpt
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario
from drumloop.storage import PathLike, check_outputs, check_report_folder
from drumloop.sweeps.result import WORST_CASE, Sweep
from drumloop.sweeps.running import run_sweep
from drumloop.sweeps.uncertainty import Uncertainty

MAX_RUNS, MAX_JOBS = 1_000_000_000, 1024


@reports_progress
def sweep(
    scenario: Source,
    controller: Source,
    plant: Source = "drum",
    runs: int = 1000,
    jobs: int | None = None,
    scheduler: str | None = None,
    predictor: PredictorSource = None,
    out: PathLike | None = None,
    *,
    corners: bool = False,
    seed: int | None = None,
    progress: OnProgress | None = None,
    **ranges: Range | None,
) -> Sweep:
    """Simulate one controller on many plants drawn about the plant file, each with noise of its own.

    After Ctrl-C or a cancel, the result holds the runs that had finished, and `stopped_by` says so.

    Args:
        scenario: A bundled name, a file, or a dict with a file's keys.
        controller: Given in the same ways.
        plant: Given in the same ways.
        runs: How many plants.
        jobs: How many processes. By default every core, where that pays.
        scheduler: The address of a Dask cluster.
        predictor: A file from `train`, or a `Predictor`. By default one is learnt from a simulated log.
        out: A folder for a report, every run's scores and the worst case.
        corners: Take only the ends of each range.
        seed: By default the scenario's own.
        progress: Gets each step's label and the share that is done. Returning False cancels.
        **ranges: Pairs of a low and a high end. `gain`, `time_constant`, `second_time_constant`, `delay` and `noise`
            are factors, `stiction` is in the valve's units, and `late` is in seconds.

    Examples:
        >>> swept = drumloop.sweep("load-step", "pid", runs=100, delay=(0.8, 1.5))
        >>> unlucky = swept.percentiles["iae"]["p95"]
    """
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"--runs is {runs}. Give 1 to {MAX_RUNS:,}.")
    if jobs is not None and not (1 <= jobs <= MAX_JOBS or jobs == -1):
        raise InputError(f"--jobs is {jobs}. Give 1 to {MAX_JOBS}, or -1 for every core.")
    require_seed(seed)
    check_report_folder(out)  # now, so that no long sweep ends with nowhere to go
    if out is not None:
        check_outputs(files_read(plant, [controller], [scenario]), Path(out) / WORST_CASE)
    loaded, written = load_plant(plant), load_scenario(scenario)
    fitted = written.model_copy(update={"seed": written.seed if seed is None else seed}).fitted_to(loaded)
    # With its numbers as a file holds them, the worst case replays to the last digit.
    fitted = load_scenario(tomllib.loads(to_toml(fitted.model_dump())))
    trust = Trust.of(loaded, predictor)
    uncertainty = Uncertainty.of(loaded, fitted, trust, **ranges)
    if corners and runs < (count := len(uncertainty.corners)):
        raise InputError(f"--runs is {runs}, and there are {count} corners. Give at least that many.")
    built = build_controllers(loaded, [load_controller(controller)], predictor)
    [swept] = run_sweep(loaded, trust, fitted, built, runs, uncertainty, corners, jobs, scheduler)
    if out is not None:
        from drumloop.sweeps.page import write_sweep

        again = run(Conditions(loaded, swept.worst, swept.worst.seed), built[0])
        write_sweep(swept, excerpt({swept.controller: again}), Path(out))
    return swept.with_files(out=out)
