"""A default `tune` of a line's own PI, judged in that line's closed loop: `python benchmarks/tuning_line.py FOLDER`.

FOLDER holds `rough_line.py`, a simulated drum that shares no code with drumloop. Each model comes from a deadband
export of nine batches, with a step test or without one. Each tuning then runs six other batches through `Stepper`.
The rule for sluggish loops was set on the step test of seed 11.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from rough_export import COLUMNS

import drumloop

sys.path.insert(0, sys.argv[1])
import rough_line

BRANDS = {
    "L": {"flow": 3600, "inlet": 13.0, "target": 19.0, "uptake": 0.84, "plug": 40, "lags": (20.0, 12.0), "air": 60.0},
    "M": {"flow": 5200, "inlet": 11.8, "target": 18.0, "uptake": 0.90, "plug": 72, "lags": (34.0, 20.0), "air": 56.0},
    "N": {"flow": 4300, "inlet": 14.0, "target": 20.0, "uptake": 0.76, "plug": 58, "lags": (24.0, 22.0), "air": 63.0},
}
rough_line.BRANDS |= BRANDS
SEEDS = (11, 12, 13, 14)
# The line's own PI, and two that a retuning should mend.
PRESENT = {"the line's": (0.25, 100.0), "sluggish": (0.05, 400.0), "swinging": (0.9, 55.0)}


def identified(seed, bump, folder):
    line = rough_line.Line(seed, 9, BRANDS)
    rough_line.write_historian(rough_line.run(line, rough_line.LegacyPI(), bump=bump, seed=seed), folder / "log.csv")
    plant = folder / f"plant-{seed}-{bump}.toml"
    return plant, drumloop.identify(folder / "log.csv", out=plant, **COLUMNS).verdict


def closed_loop(controller, plant, seed):
    """The true outlet's spread about its setpoint, and the valve's travel, on steady rows."""
    stepper = drumloop.Stepper(controller, plant)

    def act(row, manual):
        readings = {"outlet_moist": row["moist"], "inlet_flow": row["flow"], "inlet_moist": row["inlet"]}
        readings |= {"valve": row["ratio"], "brand": row["brand"]}
        return stepper.step(row["setpoint"], readings, manual=manual).valve

    log = rough_line.run(rough_line.Line(seed, 6, BRANDS), act, operator=False)
    steady = rough_line.steady(log)
    return np.std((log["true"] - log["setpoint"])[steady]), np.abs(np.diff(log["ratio"]))[steady[1:]].sum()


def main():
    print("seed  log          model     present     kept   kp      ti    td    spread          travel")
    with tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            for log, bump in (("step test", 0.8), ("undithered", 0.0)):
                plant, verdict = identified(seed, bump, Path(folder))
                for name, (kp, ti) in PRESENT.items():
                    present = {"kind": "pid", "kp": kp, "ti": ti, "reading_filter": 10.0, "period": 1.0}
                    start = f"{seed:<5} {log:<12} {verdict:<9} {name:<11}"
                    try:
                        tuning = drumloop.tune(plant, present)
                    except drumloop.InputError as refusal:
                        print(start, "refused:", refusal)
                        continue
                    old, new = (closed_loop(one, plant, seed + 100) for one in (present, tuning.settings))
                    gains = f"{tuning.kept!s:<6} {tuning.kp:<7.3g} {tuning.ti:<5.0f} {tuning.td:<5.0f}"
                    print(start, gains, f"{old[0]:.3f} -> {new[0]:.3f}  x{new[1] / old[1]:.2f}", tuning.problem or "")


if __name__ == "__main__":
    main()
