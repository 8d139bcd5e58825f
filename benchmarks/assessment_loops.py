"""Random PI loops of four kinds, healthy or not, that share no code with the product."""

import numpy as np
from scipy.signal import lfilter

# The ranges of the lag and the delay in seconds, and the hours that are logged.
KINDS = {
    "flow": ((2, 6), (1, 3), 1),
    "temperature": ((60, 200), (10, 40), 12),
    "dead time": ((15, 40), (30, 80), 8),
    "level": ((2, 10), (3, 12), 8),
}


def wander(random, count, spread, lag):
    pole = np.exp(-1 / lag)
    return lfilter([spread * np.sqrt(1 - pole**2)], [1, -pole], random.normal(size=count))


def held(values, deadband):
    """As a historian stores them."""
    stored, last = [], np.inf
    for value in values.tolist():
        last = value if abs(value - last) > deadband else last
        stored.append(last)
    return np.array(stored)


def lag_and_delay(kind, seed):
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    lags, delays, _ = KINDS[kind]
    return random.uniform(*lags), int(random.uniform(*delays)), random


def random_loop(kind, seed, band=0.0, hot=False):
    """A log at 1 s. `band` is the valve's stiction in %. A `hot` tune has a gain margin of 1.15."""
    lag, delay, random = lag_and_delay(kind, seed)
    count = 3600 * KINDS[kind][2]
    level = kind == "level"
    gain = random.choice([-1, 1]) * random.uniform(0.5, 2) * (0.004 if level else 1)
    closed = (delay + lag * level + 1) * random.uniform(2, 5)
    kp, ti = (1 / (gain * closed), 4 * closed) if level else (lag / (gain * closed), min(lag, 4 * closed))
    if hot:
        z = np.exp(1j * np.geomspace(1e-3, np.pi, 4000))
        loop = gain * kp * (1 + 1 / ti / (1 - 1 / z)) * z**-delay / lag / (z - 1 + 1 / lag) / (1 - 1 / z) ** level
        crossings = (loop.imag[:-1] < 0) & (loop.imag[1:] >= 0)
        kp /= 1.15 * abs(loop[np.argmax(crossings)])
    load = wander(random, count, random.uniform(0.3, 1), closed * random.uniform(1, 20))
    if random.random() < 0.5:
        load += np.repeat(random.normal(0, 1.5, 12), count // 12)
    setpoint = 50 + np.repeat(random.normal(0, 3, 6), count // 6) * (random.random() < 0.4)
    noise = random.normal(0, random.uniform(0.05, 0.2) * (0.3 if level else abs(gain)), count)
    curve = random.choice([0, 0.02])  # the gain's change for each % of opening
    slip = random.choice([0.3, 0.6, 1.0])  # the share of the band that the stem jumps
    stem, integral, lagged, outlet, grip = 50.0, 50.0, 0.0, 50.0, 1.0
    flows, valves, readings = [0.0] * delay, [], []
    for target, error, upset in zip(setpoint.tolist(), noise.tolist(), load.tolist(), strict=True):
        readings.append(outlet + error)
        integral = min(max(integral + kp * (target - readings[-1]) / ti, 0), 100)
        valves.append(min(max(integral + kp * (target - readings[-1]), 0), 100))
        if abs(valves[-1] - stem) > grip * band * (1 + slip) / 2:
            stem = valves[-1] - np.sign(valves[-1] - stem) * band * (1 - slip) / 2
            grip = random.uniform(0.95, 1.05) if band else 1.0
        flows.append((stem - 50) * (1 + curve * (stem - 50) / 2))
        lagged += (gain * (flows[-1 - delay] + upset) - lagged) / lag
        outlet = outlet + lagged if level else 50 + lagged
    deadband = random.choice([0, 0, 1, 3]) * noise.std()
    columns = {"valve": np.array(valves), "reading": held(np.array(readings), deadband), "setpoint": setpoint}
    # A real log starts with the stem somewhere unknown, so the first tenth is cut off.
    return {name: values[count // 10 :] for name, values in {"time": np.arange(count * 1.0), **columns}.items()}
