"""`identify` and `train` on real rigs: `python benchmarks/identification_data.py DATA`.

DATA holds steps/ with tclab-step.csv, tclab-sine.csv, hair-dryer.dat and cascaded-tanks.csv.
"""

import sys
from pathlib import Path

import numpy as np

import drumloop


def tested_rmse(found, inputs, outputs, dt, first=0):
    """The identified plant's free run on other data, from rest at its first reading."""
    plant, path = found.plant, found.path
    before = (outputs[0] - plant["setpoint"]) / path.gain
    run = plant["setpoint"] + path.response(inputs - plant["preset"], dt, before)
    return float(np.sqrt(np.mean((run - outputs)[first:] ** 2)))


def main(steps: Path) -> None:
    def show(name, found, rmse, best):
        fit = f"gain {found.gain:6.3f}  lags {found.time_constant:7.3f} {found.second_time_constant:6.3f}"
        fit += f"  delay {found.delay:6.3f}"
        print(f"{name:16}{fit}  RMSE {rmse:.3f} ({rmse / best - 1:+.1%} against {best})  {found.verdict}")

    for name, best in (("tclab-step", 0.172), ("tclab-sine", 0.311)):
        found = drumloop.identify(steps / f"{name}.csv", "Q1", "T1", input_before=0)
        show(name, found, found.rmse, best)
    volts, heat = np.loadtxt(steps / "hair-dryer.dat").T
    found = drumloop.identify({"volts": volts[:500], "heat": heat[:500]}, "volts", "heat", dt=0.08)
    show("hair-dryer", found, tested_rmse(found, volts, heat, 0.08, first=500), 0.143)
    tanks = drumloop.clean(steps / "cascaded-tanks.csv", dt=4)
    found = drumloop.identify(tanks, "uEst", "yEst")
    show("cascaded-tanks", found, tested_rmse(found, tanks.signal("uVal"), tanks.signal("yVal"), 4), 0.619)
    for seed in range(5):
        trained = drumloop.train(tanks, "uEst", "yEst", seed=seed)
        rmse = drumloop.replay(trained, tanks, "uVal", "yVal").free_run_rmse
        print(f"tanks, seed {seed}: {trained.brands['A'].chosen}, free-run test RMSE {rmse:.3f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "steps")
