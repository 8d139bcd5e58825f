"""The commands that simulate."""

from pathlib import Path

import typer

from drumloop.cli.assessment import OWN_COLUMNS
from drumloop.cli.declaring import Option, argument, declare, switch
from drumloop.cli.learning import COLUMNS
from drumloop.cli.options import PLANT, PREDICTOR, READING, REPORT, SEED, Pair, named_values, pairs

commands = typer.Typer()

CONTROLLER = Option(str, "C", "A bundled controller or a file.", required=True)
SCENARIO = argument(str, "SCENARIO", "A bundled scenario or a file.")


def _present_values(old: list[str]) -> str | dict[str, str]:
    return old[0] if len(old) == 1 and "=" not in old[0] else pairs("--old", old)


declare(
    commands,
    "compare",
    "Simulate controllers side by side, and write a report.",
    lambda compare, given: compare(**{"out": Path("drumloop-report"), **given}),
    scenarios=argument(list[str], "[SCENARIO]...", "Bundled scenarios or files. Default: all.", required=False),
    plant=PLANT,
    controllers=Option(list[str], "C", "Repeatable. Default: all bundled but simple-pid.", "--controller"),
    predictor=PREDICTOR,
    seeds=Option(int, "N", "Runs of each scenario. Default: 20."),
    out=Option(Path, "DIR", "The report's folder. Default: drumloop-report."),
    limits=named_values("--limit", "Repeatable, as in std=0.1 or batch:ppk=1.33. A miss exits 1."),
    old=Option(str, "C", "The controller that the line runs today."),
    batch=named_values("--batch", "Repeatable batch rules: below, above, threshold, head, tail, every."),
    runs=Option(int, "N", "Mismatched plants, for robustness. Default: as many as seeds."),
    lang=Option(str, "en|zh", "The report's language. Default: en."),
    log=Option(list[Path], "LOG", "Replay this recorded day under each controller, in place of scenarios. Repeatable."),
    **{key: one for key, one in (COLUMNS | OWN_COLUMNS | READING).items() if key not in ("plant", "batch")},
)
declare(
    commands,
    "simulate",
    "Simulate one run, and write its signals.",
    scenario=SCENARIO,
    controller=CONTROLLER,
    out=Option(Path, "run.csv", "Gets a row per sample.", required=True),
    plant=PLANT,
    predictor=PREDICTOR,
    seed=SEED,
)
declare(
    commands,
    "init",
    "Copy the bundled plants, controllers and scenarios, for editing.",
    folder=argument(Path, "DIR", "No file in it is overwritten."),
)
declare(
    commands,
    "tune",
    "Find the settings with the least simulated error, within limits on Ms and valve travel.",
    plant=PLANT,
    controller=Option(str, "C", "A bundled controller or a file. Default: pid."),
    scenarios=Option(list[str], "S", "Repeatable. Default: what suits the controller.", "--scenario"),
    ms=Option(float, "X", "The limit on Ms. Default: the file's, or 1.6."),
    travel=Option(float, "X", "The limit on any scenario's valve travel, or inf. Default: 3 times your gains'."),
    robust=switch("Hold Ms over the whole box of gain and delay."),
    gain_range=Option(Pair, "LOW HIGH", "The box's gains. Default: 0.08 0.12 on the drum, else 20% or the interval."),
    delay_range=Option(Pair, "LOW HIGH", "The box's delays. Default: 25 45 on the drum, else 30% or the interval."),
    pi=switch("No derivative."),
    per_brand=Option(bool, None, "Default: as the controller has its gains now.", "--per-brand/--one-set"),
    predictor=PREDICTOR,
    out=Option(Path, "tuned.toml", "Gets the tuned controller."),
    report=REPORT,
)
declare(
    commands,
    "sweep",
    "Simulate one controller on many plants that differ from the plant file.",
    scenario=SCENARIO,
    controller=CONTROLLER,
    plant=PLANT,
    runs=Option(int, "N", "Each is on another plant, with other noise. Default: 1000."),
    jobs=Option(int, "J", "Processes. Default: all cores, where it pays."),
    scheduler=Option(str, "ADDRESS", "Run on this Dask cluster."),
    predictor=PREDICTOR,
    corners=switch("Take only the ends of each range."),
    seed=SEED,
    gain=Option(Pair, "LOW HIGH", "Factors on the gain. Default: 0.8 1.2."),
    time_constant=Option(Pair, "LOW HIGH", "Factors on the time constant. Default: 0.8 1.2."),
    second_time_constant=Option(Pair, "LOW HIGH", "Factors on a second lag. Default: 0.8 1.2."),
    delay=Option(Pair, "LOW HIGH", "Factors on the delay. Default: 0.7 1.3."),
    noise=Option(Pair, "LOW HIGH", "Factors on every probe's noise. Default: 1 2."),
    stiction=Option(Pair, "LOW HIGH", "In valve units. Default: the plant's own, up to 1% of the span."),
    late=Option(Pair, "LOW HIGH", "Seconds by which disturbances are read late. Default: 0 5 on the drum."),
    out=Option(Path, "DIR", "Gets a report and the worst case."),
)
declare(
    commands,
    "plc",
    "Give the values to type into a PLC's PID block, or read them back.",
    controller=argument(
        str, "[CONTROLLER]", "A bundled one or a file. Without it, --old is converted.", required=False
    ),
    block=Option(str, "B", "fb41, pid-compact, logix-pid or pide.", required=True),
    plant=Option(str, "P", "Default: the one it was tuned for, or the drum."),
    predictor=PREDICTOR,
    span=Option(float, "X", "The measurement's span. Default: the plant's probe's, or 100."),
    valve=Option(Pair, "LOW HIGH", "The valve at the output's 0 and 100%. Default: 0 100."),
    cycle=Option(float, "S", "How often the block runs. Default: the controller's period."),
    percent=switch("A Siemens block sees % of span."),
    dependent=switch("A Logix block uses dependent gains."),
    old=Option(list[str], "NAME=VALUE", "Repeatable: the block's values. Or a controller file.", parse=_present_values),
    out=Option(Path, "F", "The values as CSV; without CONTROLLER, a controller file."),
)
declare(
    commands,
    "dataset",
    "Simulate a labelled table for classify, life or diagnose to learn from.",
    kind=argument(str, "KIND", "conditions (for classify), wear (for life) or faults (for diagnose)."),
    out=Option(Path, "FILE", "The CSV to write.", required=True),
    plant=PLANT,
    controller=Option(str, "C", "A bundled controller or a file. Default: pid."),
    predictor=PREDICTOR,
    runs=Option(int, "N", "Default: 400 of conditions, 100 of wear, 600 of faults."),
    seed=Option(int, "N", "Another seed gives other runs. Default: 0."),
    dt=Option(float, "S", "Seconds between rows. Default: the plant's sample time."),
    limits=named_values("--limit", "What ends a life of wear, as in std=0.5. Repeatable."),
)
