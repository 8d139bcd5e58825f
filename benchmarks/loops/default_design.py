"""The bundled `pid`, untuned, on random second-order and integrating plants, beside the best PID at its Ms of 1.6."""

import math

import numpy as np
from reference import Pid, TrueLoop

import drumloop
from plants import Plant

LOOPS = 100
# In what 1% of the valve does: in the end, or to an integrator in its delay plus its lag.
NOISES = (0.0, 0.01, 0.1)


def random_plant(random: np.random.Generator, integrating: bool) -> tuple[Plant, float]:
    """With its sample time."""

    def spread(low: float, high: float) -> float:
        return math.exp(random.uniform(math.log(low), math.log(high)))

    gain, delay = float(random.choice([-1, 1])) * spread(0.01, 10), spread(1, 300)
    if integrating:
        plant = Plant(gain / delay, (spread(0.1, 10) * delay,)[: random.integers(2)], delay, integrating=True)
    else:
        slower = spread(0.3, 40) * delay
        plant = Plant(gain, (slower, spread(0.05, 0.99) * slower), delay)
    return plant, plant.response_time / spread(15, 300)


def judged(plant: Plant, sample_time: float, noise: float) -> tuple[Pid, TrueLoop]:
    effect = abs(plant.gain) * (plant.response_time if plant.integrating else 1.0)
    settings = dict(zip(("time_constant", "second_time_constant"), plant.lags, strict=False))
    settings |= {"kind": "fopdt", "model": plant.model, "gain": plant.gain, "delay": plant.delay}
    settings |= {"sample_time": sample_time, "outlet": {"noise": noise * effect}}
    resolved = drumloop.Stepper("pid", settings).controller.resolved
    return Pid(**resolved["brands"]["A"]), TrueLoop(plant, resolved["period"], round(resolved["period"] / sample_time))


def main() -> None:
    random, rows = np.random.default_rng(1), []
    for number in range(LOOPS):
        plant, sample_time = random_plant(random, integrating=number % 2 == 1)
        ideal = TrueLoop(plant, sample_time)
        least = ideal.load_iae(ideal.best_pid(1.6))
        designs = [judged(plant, sample_time, noise) for noise in NOISES]
        rows.append([(loop.load_iae(pid) / least, loop.ms(pid)) for pid, loop in designs])
    print("| Probe noise | Median IAE over the best | Worst | Within 1.25 | Largest true Ms |\n|---|---|---|---|---|")
    for noise, (ratio, ms) in zip(NOISES, np.transpose(rows, (1, 2, 0)), strict=True):
        within = np.mean(ratio <= 1.25)
        print(f"| {noise:g} | {np.median(ratio):.2f} | {ratio.max():.2f} | {within:.0%} | {ms.max():.2f} |")


if __name__ == "__main__":
    main()
