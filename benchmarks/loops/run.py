"""`identify`, and then a default `tune`, on seeded random loops: `python benchmarks/loops/run.py [COUNT]`.

Every log is simulated by `generator.py`, and every tuning is judged on the true plant by `reference.py`.
"""

import argparse
import math
import multiprocessing
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import polars as pl
from generator import KINDS, Loop, random_loop
from reference import Pid, TrueLoop

import drumloop

DEFAULT_MS = 1.6
VERDICTS = ("good", "weak", "unusable", "refused")
COLUMNS = {
    **dict.fromkeys(("seed", "rows"), pl.Int64),
    **dict.fromkeys(("kind", "verdict", "true_model", "model"), pl.String),
    **dict.fromkeys(("sound", "fault_named", "right_structure", "gain_holds", "time_holds", "tuned"), pl.Boolean),
    **dict.fromkeys(("gain_error", "gain_interval", "time_error", "time_interval", "ms", "iae_ratio"), pl.Float64),
    **dict.fromkeys(("truth", "found", "pid", "reason", "tune_problem"), pl.String),
}
LEGEND = """
good, weak, unusable, refused: the verdicts; refused is an InputError
wrong: good with the gain over 10% off, of all that are good
gain, time: 95% intervals that hold, for the gain and for delay plus lags, of all that are good or weak
sound: sound tests called good; named: the reason names the fault; structure: the right one, of all good or weak
Ms good, Ms any: the worst true Ms after tune; untuned: models for which tune gave no settings
IAE: the load IAE over that of the best PID, from good models of second-order and integrating plants"""


def examine(seed: int, kind: str | None, tunes: bool) -> dict:
    loop = random_loop(seed, kind)
    row = {"seed": seed, "kind": loop.kind, "sound": loop.sound, "rows": len(loop.table["time"])}
    row |= {"true_model": loop.plant.model, "truth": str(loop.plant), "fault_named": False if loop.fault else None}
    try:
        return row | judge(loop, tunes)
    except Exception as error:  # one crash must not cost the whole run
        print(f"Seed {seed} ({loop.kind}) crashed.", traceback.format_exc(), sep="\n", file=sys.stderr)
        return row | {"verdict": "crashed", "reason": repr(error)}


def judge(loop: Loop, tunes: bool) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        plant_file = Path(folder) / "plant.toml"
        try:
            found = drumloop.identify(loop.table, out=plant_file, **loop.options)
        except drumloop.InputError as error:
            return {"verdict": "refused", "reason": str(error)}
        row = {"verdict": str(found.verdict), "reason": " ".join(found.brands[found.brand].reasons)}
        if loop.fault:
            row["fault_named"] = loop.fault in row["reason"].lower()
        if found.verdict == "unusable":
            return row
        row |= judge_model(loop, found)
        if tunes:
            row |= judge_tuning(loop, plant_file, found.verdict == "good")
        return row


def judge_model(loop: Loop, found) -> dict:
    """Errors and intervals are shares of the true values."""
    is_integrator = found.model == "integrating"
    truth = loop.plant.as_integrator() if is_integrator and loop.shows_slope_only else loop.plant
    row = {"model": str(found.model), "right_structure": found.model == truth.model}
    row["found"] = f"{found.gain:.5g} / {found.time_constant:.5g}, {found.second_time_constant:.5g} / {found.delay:.5g}"
    if is_integrator != truth.integrating:
        return row | {"gain_error": math.inf, "time_error": math.inf, "gain_holds": False, "time_holds": False}
    interval = found.brands[found.brand].intervals["valve"]
    response_time = found.delay + found.time_constant + found.second_time_constant
    for name, value, half_width, true in (
        ("gain", found.gain, interval.gain, truth.gain),
        ("time", response_time, interval.response_time, truth.response_time),
    ):
        row[f"{name}_error"], row[f"{name}_interval"] = value / true - 1, half_width / abs(true)
        row[f"{name}_holds"] = bool(abs(value - true) <= half_width)
    return row


def judge_tuning(loop: Loop, plant_file: Path, is_good: bool) -> dict:
    try:
        tuning = drumloop.tune(plant_file, "pid")
    except drumloop.InputError as error:
        return {"tuned": False, "tune_problem": str(error)}
    if tuning.problem:
        return {"tuned": False, "tune_problem": tuning.problem}
    plant, pid = loop.plant, Pid(**tuning.values)
    tuned = TrueLoop(plant, tuning.period, round(tuning.period / tuning.plant.sample_time))
    ms = tuned.ms(pid)
    row = {"tuned": True, "ms": ms, "pid": f"{', '.join(f'{one:.4g}' for one in pid)} every {tuning.period:g} s"}
    if not is_good or not (plant.integrating or len(plant.lags) == 2):
        return row
    if math.isinf(ms):
        return row | {"iae_ratio": math.inf}
    ideal = TrueLoop(plant, loop.sample_time)
    return row | {"iae_ratio": tuned.load_iae(pid) / ideal.load_iae(ideal.best_pid(max(ms, DEFAULT_MS)))}


def summarise(rows: pl.DataFrame) -> pl.DataFrame:
    def percent(flags: pl.Expr) -> pl.Expr:
        return (100 * flags.mean()).round(1).cast(pl.String) + "%"

    is_good, ms, iae = pl.col("verdict") == "good", pl.col("ms"), pl.col("iae_ratio")
    figures = {
        "count": pl.len(),
        **{verdict: percent(pl.col("verdict") == verdict) for verdict in VERDICTS},
        "wrong": percent((pl.col("gain_error").abs() > 0.1).filter(is_good)),
        "gain": percent(pl.col("gain_holds")),
        "time": percent(pl.col("time_holds")),
        "sound": percent(is_good.filter("sound")),
        "named": percent(pl.col("fault_named")),
        "structure": percent(pl.col("right_structure")),
        "Ms good": ms.filter(is_good).max().round(2),
        "Ms any": ms.max().round(2),
        "untuned": (~pl.col("tuned")).sum(),
        "IAE median": iae.median().round(2),
        "IAE worst": iae.max().round(2),
        "IAE <= 1.25": percent(iae <= 1.25),
    }
    by_kind = rows.group_by("kind").agg(**figures).sort(pl.col("kind").cast(pl.Enum(list(KINDS))))
    return pl.concat([by_kind, rows.select(kind=pl.lit("all"), **figures)])


def show(summary: pl.DataFrame) -> None:
    lines = [summary.columns, *summary.cast(pl.String).fill_null("-").rows()]
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    for kind, *cells in lines:
        print(kind.ljust(first), *map(str.rjust, cells, widths), sep="  ")
    print(LEGEND)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("count", nargs="?", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kind", choices=KINDS, help="by default, all in rotation")
    parser.add_argument("--no-tune", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--rows", type=Path, metavar="FILE.csv", help="write a row for each loop")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.count)
    with ProcessPoolExecutor(given.jobs, multiprocessing.get_context("spawn")) as pool:
        examined = pool.map(partial(examine, kind=given.kind, tunes=not given.no_tune), seeds)
        rows = pl.DataFrame(list(examined), schema=COLUMNS)
    if given.rows:
        rows.write_csv(given.rows)
    show(summarise(rows))
    if crashed := rows.filter(verdict="crashed")["seed"].to_list():
        sys.exit(f"These seeds crashed: {crashed}.")


if __name__ == "__main__":
    main()
