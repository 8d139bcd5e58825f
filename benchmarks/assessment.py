"""`assess` on loops that are not drumloop's own: `python benchmarks/assessment.py SHARED [line|loops|real|speed]...`.

SHARED holds rough_line.py and data/stiction.csv.gz. The rules were set on the line's own brands with seeds 1 to 4, on
random loops with seeds below 300, and on every second real loop. The rule for stops in a flow loop was mended on seeds
11, 13 and 15 of the brands here.
"""

import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from assessment_loops import KINDS, lag_and_delay, random_loop

import drumloop

BRANDS = {
    "P": {"flow": 3600, "inlet": 12.8, "target": 20.0, "uptake": 0.84, "plug": 72, "lags": (32.0, 20.0), "air": 60.0},
    "Q": {"flow": 5200, "inlet": 11.2, "target": 17.0, "uptake": 0.90, "plug": 42, "lags": (20.0, 12.0), "air": 56.0},
    "R": {"flow": 4400, "inlet": 12.2, "target": 19.0, "uptake": 0.86, "plug": 58, "lags": (27.0, 17.0), "air": 59.0},
}
MOISTURE = {
    "input": "LC1.MIC101.OUT",
    "output": "LC1.MIC101.PV",
    "disturbances": ["inlet_flow=LC1.WT100.PV", "LC1.MT100.PV", "LC1.PT104.PV"],
    "brand": "LC1.RECIPE",
    "batch": "LC1.BATCH_ID",
    "band": 0.5,
}
# The water valve's stiction in %, and the moisture loop's gain and integral time.
CASES = {"healthy": (0.0, 0.25, 100.0), "sticky": (3.0, 0.25, 100.0), "high gain": (0.0, 1.5, 80.0)}
CASES["fast integral"] = (0.0, 0.5, 30.0)


def shown(value):
    return "-" if value is None else f"{value:.3g}"


def line(shared: Path) -> None:
    """From deadband exports. The truth is the line's own moisture, over the rows that it calls steady."""
    sys.path.insert(0, str(shared))
    import rough_line

    rough_line.BRANDS.update(BRANDS)
    for case, (stiction, gain, integral_time) in CASES.items():
        for seed in (11, 12, 13, 14, 15) if case == "healthy" else (11, 12, 13):
            plant = rough_line.Line(seed, 6, list(BRANDS), stiction)
            run = rough_line.run(plant, rough_line.LegacyPI(gain, integral_time), seed=seed)
            with tempfile.TemporaryDirectory() as folder:
                rough_line.write_historian(run, Path(folder) / "export.csv")
                log = drumloop.clean(Path(folder) / "export.csv")
            found = drumloop.assess(log, **MOISTURE)
            water = drumloop.assess(log, "LC1.FIC102.OUT", "LC1.FIC102.PV")
            error, steady = run["true"] - run["setpoint"], rough_line.steady(run)
            off_spec = run["out_flow"] @ (np.abs(error) > 0.5) / run["out_flow"].sum()
            brands = [found.brands[name]["std"] / error[steady & (run["brand"] == name)].std() - 1 for name in BRANDS]
            print(
                f"{case:13} {seed}  std {found.std:.3f} ({found.std / error[steady].std() - 1:+.1%},"
                f" worst brand {max(brands, key=abs):+.1%})  off-spec {found.off_spec:.1%} (true {off_spec:.1%})"
                f"  delay {found.delay:.0f} {found.delay_source}"
                f"  floors {found.feedback_floor:.2f} {found.feedforward_floor:.2f}"
                f"  period {shown(found.oscillation)}  stiction {shown(found.stiction)}  {found.recommendation}"
                f" | water: period {shown(water.oscillation)}  stiction {shown(water.stiction)}"
                f"  {water.recommendation} | inner valves {[shown(band) for band in found.other_stiction.values()]}"
            )


def loops(shared: Path) -> None:
    cases = {"healthy": ({}, 15), "oscillating": ({"hot": True}, 6), "sticky by 2%": ({"band": 2.0}, 8)}
    for case, (fault, count) in cases.items():
        for kind in KINDS:
            found = [
                drumloop.assess(random_loop(kind, 300 + seed, **fault), "valve", "reading") for seed in range(count)
            ]
            bands = [round(one.stiction, 1) for one in found if one.stiction]
            delays = [
                (round(one.delay), lag_and_delay(kind, 300 + seed)[1])
                for seed, one in enumerate(found)
                if one.delay_source == "estimated"
            ]
            print(
                f"{case:13} {kind:12} of {count}: {sum(bool(one.oscillation) for one in found)} oscillate,"
                f" {len(bands)} stick {bands}; {dict(Counter(one.recommendation for one in found))};"
                f" estimated and true dead times {delays}"
            )


def real(shared: Path) -> None:
    """The windows have no clock, so a row counts as a second."""
    rows = pl.read_csv(shared / "data" / "stiction.csv.gz", infer_schema_length=None)
    used = rows.select("condition", "loop").unique().sort("condition", "loop")["loop"][::2].to_list()
    verdicts = []
    for (loop, condition, _), window in rows.group_by("loop", "condition", "window"):
        found = drumloop.assess(window.select("output", "measurement", "setpoint"), "output", "measurement", dt=1.0)
        verdicts.append((loop in used, condition, loop, bool(found.stiction), bool(found.oscillation)))
    table = pl.DataFrame(verdicts, ["set the rules", "condition", "loop", "sticks", "swings"], orient="row")
    counts = table.group_by("set the rules", "condition").agg(
        windows=pl.len(),
        stick=pl.sum("sticks"),
        swing=pl.sum("swings"),
        loops=pl.n_unique("loop"),
        loops_named=pl.col("loop").filter("sticks").n_unique(),
    )
    print(counts.sort("set the rules", "condition"))


def speed(shared: Path) -> None:
    def logged(hours):
        run = drumloop.simulate({"based_on": "production-hour", "duration": 3600 * hours}, "pid", seed=1)
        return run.to_frame().drop("status", "outlet_moist_true")

    drumloop.assess(logged(1))
    for hours in (8, 24, 168, 336):
        frame = logged(hours)
        start = time.process_time()
        drumloop.assess(frame)
        print(f"{hours} h at 1 s, with six disturbances: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    for part in (line, loops, real, speed):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            part(Path(sys.argv[1]))
