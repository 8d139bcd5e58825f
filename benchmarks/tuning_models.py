"""A default `tune` on random second-order and integrating plant files, against the best PID at the same Ms.

The reference is that of `benchmarks/loops`, which shares no code with drumloop.

python benchmarks/tuning_models.py [PLANTS] [SEED]
"""

import sys
import time
from pathlib import Path

import numpy as np

import drumloop

sys.path.insert(0, str(Path(__file__).parent / "loops"))
from reference import Pid, TrueLoop

from plants import Plant


def random_plant(random, integrating):
    """From lag dominant to delay dominant, with responses of seconds to hours."""
    gain, response = random.choice([-1, 1]) * 10 ** random.uniform(-2, 2), 10 ** random.uniform(0.5, 4)
    delay = response * np.exp(random.uniform(np.log(0.03), np.log(0.85)))
    if integrating:
        lags = (response - delay,) if random.random() < 0.7 else ()
        return Plant(gain / response / 10, lags, delay, integrating=True)
    faster = (response - delay) * random.uniform(0.1, 0.48)
    return Plant(gain, (response - delay - faster, faster), delay)


def main(count=60, seed=0):
    random, rows = np.random.default_rng(seed), []
    drumloop.tune("second-order")  # compiles
    print("       model      gain  delay + lags  delay / it  true Ms  IAE over the best  CPU s")
    for index in range(count):
        true = random_plant(random, integrating=index % 2 == 1)
        lags = dict(zip(("time_constant", "second_time_constant"), true.lags, strict=False))
        file = {"kind": "fopdt", "model": true.model, "gain": float(true.gain), "delay": float(true.delay), **lags}
        started = time.process_time()
        tuning = drumloop.tune(file)
        seconds, pid, step = time.process_time() - started, Pid(**tuning.values), tuning.plant.sample_time
        tuned, ideal = TrueLoop(true, tuning.period, round(tuning.period / step)), TrueLoop(true, step)
        ms, ratio = tuned.ms(pid), tuned.load_iae(pid) / ideal.load_iae(ideal.best_pid(1.6))
        rows.append((ms, abs(ms - tuning.ms), ratio, seconds))
        shape = f"{true.gain:9.3g} {true.response_time:13.4g} {true.delay / true.response_time:11.2f}"
        print(f"{true.model:>12} {shape} {ms:8.4f} {ratio:18.3f} {seconds:6.2f}", flush=True)
    (ms, difference, ratio, seconds), median = np.max(rows, axis=0), np.median(rows, axis=0)
    print(f"Largest Ms {ms:.4f}, and at most {difference:.4f} from what tune reports.")
    print(f"IAE over the best PID: {median[2]:.3f} median, {ratio:.3f} worst.")
    print(f"CPU time: {median[3]:.2f} s median, {seconds:.2f} s worst.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
