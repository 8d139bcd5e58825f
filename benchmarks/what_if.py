"""`compare --log` against a line that is not drumloop's own: `python benchmarks/what_if.py SHARED [PART]...`.

SHARED holds rough_line.py, and the parts are stepped, undithered and speed. The replay was developed on the line's own
brands with seeds 1 and 2. Every log here goes through a deadband export.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from assessment import BRANDS
from rough_export import COLUMNS

import drumloop

sys.path.insert(0, sys.argv[1])
import rough_line

rough_line.BRANDS.update(BRANDS)

SEEDS = (21, 22, 23)
BATCHES = 9  # about 12 hours
CONTROLLERS = ("pid", "pid-ff", "linear-mpc")
WEEK = """
import re, sys, time, drumloop
start = time.process_time()
drumloop.compare(log=sys.argv[1], plant=sys.argv[2], out=sys.argv[3])
gigabytes = int(re.search("VmHWM:(.*)kB", open("/proc/self/status").read())[1]) / 2**20
print(f"{time.process_time() - start:.1f} s of CPU, {gigabytes:.2f} GB")
"""


def line(seed, batches=BATCHES):
    return rough_line.Line(seed, batches, list(BRANDS))


def exported(path, seed, batches=BATCHES, **how):
    run = rough_line.run(line(seed, batches), rough_line.LegacyPI(), seed=seed, **how)
    rough_line.write_historian(run, path)
    return run


def identified(folder, seed, bump):
    exported(folder / "test.csv", seed, bump=bump)
    plant = folder / f"plant-{seed}-{bump}.toml"
    found = drumloop.identify(folder / "test.csv", out=plant, input_range=rough_line.RATIO_LIMITS, **COLUMNS)
    print(f"seed {seed}: the model is {found.verdict}", flush=True)
    return plant


def stepping(controller, plant):
    stepper = drumloop.Stepper(controller, plant)
    keys = {"valve": "ratio", "outlet_moist": "moist", "inlet_flow": "flow", "inlet_moist": "inlet", "brand": "brand"}

    def step(readings, manual):
        return stepper.step(readings["setpoint"], {ours: readings[key] for ours, key in keys.items()}, manual).valve

    return step


def with_logged_moves(seed, controller, logged):
    """The true closed loop, in which the operator sets the very ratios of the logged day."""
    plant, rows, ratio = line(seed), [], logged["ratio"][0]
    for manual, by_hand in zip(logged["mode"] == "MAN", np.roll(logged["ratio"], -1), strict=True):
        rows.append(plant.step(ratio))
        wanted = controller(rows[-1], manual)
        ratio = by_hand if manual else wanted
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def truth(run):
    """Of the line's own moisture: each brand's spread over the rows that it calls steady, and the off-spec mass."""
    error, steady = run["true"] - run["setpoint"], rough_line.steady(run)
    spreads = [error[steady & (run["brand"] == name)].std() for name in BRANDS]
    return np.array([*spreads, run["out_flow"] @ (np.abs(error) > 0.5) / 3600])


def stated(found, controller, suffix=""):
    def row(rows):
        return next(one for one in rows if one["controller"] == controller)

    spreads = [row(found.brands[name])[f"std{suffix}"] for name in BRANDS]
    return np.array([*spreads, row(found.results)[f"off_spec_mass{suffix}"]])


def days(folder, bump):
    """For each seed, operator and controller: the truth on an unseen day, and the what-if with its range."""
    for seed in SEEDS:
        plant, day = identified(folder, seed, bump), seed + 100
        for takes_over in (True, False):
            logged = exported(folder / "day.csv", day, operator=takes_over)
            found = drumloop.compare(log=folder / "day.csv", plant=plant, controllers=CONTROLLERS)
            for name in CONTROLLERS:
                anew = rough_line.run(line(day), stepping(name, plant), takes_over, seed=day)
                runs = {"reacts anew" if takes_over else "only starts batches": anew}
                if takes_over:
                    runs["repeats the logged moves"] = with_logged_moves(day, stepping(name, plant), logged)
                for operator, run in runs.items():
                    yield operator, name, truth(run), *(stated(found, name, end) for end in ("", "_low", "_high"))


def report(folder, bump):
    by_operator = {}
    for operator, name, true, value, low, high in days(folder, bump):
        by_operator.setdefault(operator, []).append((value / true, (low <= true) & (true <= high)))
        figures = (
            f"{one:.3g} [{a:.3g}, {b:.3g}] true {t:.3g}" for one, a, b, t in zip(value, low, high, true, strict=True)
        )
        print(f"  {operator:24} {name:10}", " | ".join(figures), flush=True)
    for operator, rows in by_operator.items():
        ratios, inside = (np.array(one) for one in zip(*rows, strict=True))
        misses, masses = ratios[:, :-1] - 1, ratios[:, -1]
        print(
            f"The operator {operator}: spreads {misses.min():+.0%} to {misses.max():+.0%}, within 10% in"
            f" {np.sum(np.abs(misses) <= 0.1)} of {misses.size} and in range in {inside[:, :-1].sum()};"
            f" off-spec mass x{masses.min():.2f} to x{masses.max():.2f},"
            f" in range in {inside[:, -1].sum()} of {len(rows)}"
        )


def stepped(folder):
    report(folder, bump=0.8)


def undithered(folder):
    report(folder, bump=0.0)


def speed(folder):
    """The whole call under the six default controllers, from the export to the page. The first fills the caches."""
    plant = identified(folder, SEEDS[0], 0.8)
    for batches in (3, 18, 60, 122):
        hours = len(exported(folder / "week.csv", 200, batches)["moist"]) / 3600
        print(f"{hours:.0f} h at 1 s: ", end="", flush=True)
        subprocess.run([sys.executable, "-c", WEEK, folder / "week.csv", plant, folder / "report"], check=True)


if __name__ == "__main__":
    for part in (stepped, undithered, speed):
        if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
