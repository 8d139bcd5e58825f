"""From a historian's export to closed loop, on a line that is not drumloop's: `python benchmarks/rough_control.py DIR`.

DIR holds rough_line.py. For each seed, `identify` and `train` read a deadband export of a step-tested run. Their files
go unedited to `Stepper`, which runs an unseen day in full automatic. The defaults were chosen on seeds below 30.
Only the ratio's limits are given by hand.
"""

import copy
import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from rough_export import COLUMNS

import drumloop
from drumloop.analysis.quality import BatchRules, off_spec_mass

SEEDS, TESTED_BATCHES, SCORED_BATCHES = (31, 32, 33), 9, 12
BRANDS = {
    "S": {"flow": 3300, "inlet": 13.2, "target": 20.5, "uptake": 0.78, "plug": 75, "lags": (35.0, 21.0), "air": 63.0},
    "T": {"flow": 5400, "inlet": 11.8, "target": 17.2, "uptake": 0.93, "plug": 40, "lags": (19.0, 12.0), "air": 54.0},
    "U": {"flow": 4200, "inlet": 11.6, "target": 19.0, "uptake": 0.85, "plug": 60, "lags": (31.0, 11.0), "air": 60.0},
}
CONTROLLERS = {
    "the line's PI, entered": {"kind": "pid", "kp": 0.25, "ti": 100.0, "reading_filter": 10.0, "period": 1.0},
    "pid-ff": "pid-ff",
    "linear-mpc": "linear-mpc",
    "linear-mpc, no head trim": {"kind": "linear-mpc", "head_trim": False},
}
RULES = BatchRules(below=0.5, above=0.5, threshold=0.0, head=0.0, tail=0.0, every=0.0)
LEAST_CUT, MOST_OFF_SPEC = 2.2, 0.02


def in_automatic(rough_line, line, stepper):
    """No manual start and no operator. The controller gets only what the historian gets, under the same tags."""
    rows, ratio = [], rough_line.recipe_ratio(line.brand[0])
    tags = {tag: key for tag, (key, _) in rough_line.TAGS.items() if key != "mode"}
    while not line.done:
        rows.append(row := line.step(ratio))
        move = stepper.step(row["setpoint"], {tag: row[key] for tag, key in tags.items()})
        ratio = ratio if math.isnan(move.valve) else move.valve
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def scores(rough_line, run):
    """The true spread in steady running, the share of all leaf that is off spec, and the travel per steady hour."""
    error, steady = run["true"] - run["setpoint"], rough_line.steady(run)
    off_spec = off_spec_mass(error, run["out_flow"], RULES) / run["out_flow"].sum()
    return error[steady].std(), off_spec, 3600 * np.abs(np.diff(run["ratio"]))[steady[1:]].mean()


def one_seed(rough_line, brands, seed):
    tested = rough_line.run(rough_line.Line(seed, TESTED_BATCHES, brands), rough_line.LegacyPI(), bump=0.8, seed=seed)
    day = rough_line.Line(seed + 100, SCORED_BATCHES, brands)
    # The line's PI keeps its manual starts, and is spared the operators' other moves.
    runs = {"the line's PI": rough_line.run(copy.deepcopy(day), rough_line.LegacyPI(), operator=False)}
    with tempfile.TemporaryDirectory() as folder:
        export, plant, predictor = (Path(folder) / name for name in ("export.csv", "plant.toml", "predictor.npz"))
        rough_line.write_historian(tested, export)
        drumloop.identify(export, out=plant, input_range=rough_line.RATIO_LIMITS, **COLUMNS)
        drumloop.train(export, out=predictor, **COLUMNS)
        for name, controller in CONTROLLERS.items():
            runs[name] = in_automatic(rough_line, copy.deepcopy(day), drumloop.Stepper(controller, plant, predictor))
    return {name: scores(rough_line, run) for name, run in runs.items()}


def main(folder: str) -> None:
    sys.path.insert(0, folder)
    import rough_line

    sets = {"own": list(rough_line.BRANDS), "extra": list(BRANDS)}
    rough_line.BRANDS.update(BRANDS)
    print("| Brands | Seed | Controller | Spread | Cut | Off spec | Travel | Target |\n" + "|---" * 8 + "|")
    for label, brands in sets.items():
        for seed in SEEDS:
            found = one_seed(rough_line, brands, seed)
            for name, (spread, off_spec, travel) in found.items():
                cut = found["the line's PI"][0] / spread
                verdict = "met" if cut >= LEAST_CUT and off_spec <= MOST_OFF_SPEC else "missed"
                figures = f"{spread:.3f} | {cut:.2f} | {off_spec:.2%} | {travel:.0f}"
                print(f"| {label} | {seed} | {name} | {figures} | {verdict} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
