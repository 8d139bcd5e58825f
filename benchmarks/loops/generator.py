"""Seeded random loops, and the logs of their tests. Nothing here comes from drumloop.

A test is sound if an ideal estimator, which knows the plant's structure and the noise's spectrum, would have a 95%
interval within 3% for the gain and 8% for the delay plus lags (the Cramer-Rao bound). The noise of a sound kind is
lowered until that holds.
"""

import math
from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy.linalg import solveh_banded
from scipy.signal import lfilter

from plants import Plant

SOUND_GAIN, SOUND_RESPONSE_TIME = 0.03, 0.08
SAMPLE_TIMES = (0.1, 0.2, 0.5, 1.0, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0)
OTHER_LIMITS = ((0.0, 255.0), (0.0, 1.0), (4.0, 20.0), (0.0, 4095.0), (10.0, 80.0), (-10.0, 10.0))


@dataclass(frozen=True)
class Loop:
    kind: str
    sound: bool
    plant: Plant  # where the gain varies, it is the mean over the tested range
    sample_time: float
    table: dict[str, np.ndarray]
    options: dict  # what a user would pass to `identify`
    fault: str  # the word that the reason should hold, if any
    shows_slope_only: bool  # a heater's test that is far shorter than its loss time constant


class Experiment:
    """By default, an open-loop test from rest on a plant of one or two lags. Each kind changes what it needs to.

    Times are in rows. The valve's moves are in units of `step`, and the outlet's in units of `effect`.
    """

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.sample_time = float(random.choice(SAMPLE_TIMES))
        self.response = self.spread(15, 200)  # the delay plus lags
        self.delay = max(self.response * self.spread(0.04, 0.7), 0.8)
        self.gain = random.choice([-1, 1]) * self.spread(0.01, 100)
        self.limits, self.rest, self.step = (0.0, 100.0), round(random.uniform(35, 65)), round(random.uniform(4, 12))
        self.set_lags(random.choice([1, 1, 2]))
        self.set_moves(self.usual_test())
        self.noise = self.spread(0.005, 0.1)
        # The other two are in units of the white noise. The drift is a random walk, by its change over the log.
        self.coloured = self.spread(0.3, 2) * self.chance(0.5)
        self.colour_time = self.response * self.spread(0.05, 1)
        self.drift = self.spread(0.5, 4) * self.chance(0.4)
        self.resolution = self.spread(0.05, 2.5)
        self.closed = self.logs_setpoint = self.shows_slope_only = self.bursts = self.whole_seconds = False
        self.start = 0  # the first row that is logged
        self.stiction = self.slip = self.curvature = self.asymmetry = 0.0
        self.disturbance = None  # its path and its values

    def spread(self, low: float, high: float) -> float:
        return math.exp(self.random.uniform(math.log(low), math.log(high)))

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def set_lags(self, count: int) -> None:
        shares = np.cumprod([1.0, *self.random.uniform(0.2 if count == 2 else 0.3, 0.85, count - 1)])
        self.lags, self.integrating = shares / shares.sum() * (self.response - self.delay), False

    def set_moves(self, moves: np.ndarray) -> None:
        self.moves, self.rows = moves, len(moves)
        self.setpoint, self.load, self.gain_factor = np.zeros(self.rows), np.zeros(self.rows), np.ones(self.rows)

    def held(self, levels, shortest: float = 3, longest: float = 6) -> np.ndarray:
        """A spell at rest, then each level for some response times."""
        holds = [self.random.uniform(0.5, 2), *self.random.uniform(shortest, longest, len(levels))]
        rows = np.array(holds) * max(self.response, 300 / sum(holds))
        return np.repeat([0.0, *levels], np.ceil(rows).astype(int))

    def steps(self) -> np.ndarray:
        patterns = ([1], [1, 0], [1, -1, 0], [1, 0, -1, 0], [1, 2, 1, 0], [1, -1, 0.5, 0])
        return self.random.choice([-1, 1]) * self.held(patterns[self.random.integers(len(patterns))], 4, 6)

    def binary(self, responses: float) -> np.ndarray:
        clock = max(round(self.response * self.spread(0.3, 1.2)), 1)
        return np.repeat(self.random.choice([-1.0, 1.0], math.ceil(responses * self.response / clock)), clock)

    def usual_test(self) -> np.ndarray:
        if self.chance(0.7):
            return self.steps()
        return np.append(np.zeros(round(self.response)), self.binary(self.random.uniform(18, 24)))

    def wander(self, time: float) -> np.ndarray:
        """First-order noise with a standard deviation of 1."""
        pole = math.exp(-1 / time)
        return lfilter([math.sqrt(1 - pole**2)], [1, -pole], self.random.normal(size=self.rows))

    def close(self, setpoint: np.ndarray | None = None, dither: float = 0.0) -> None:
        """Put the loop under a PI. Its log starts some time after the loop does."""
        moves = self.binary(self.random.uniform(25, 40) * max(1, 40 / self.response))
        self.set_moves(dither * moves if setpoint is None else np.zeros(len(setpoint)))
        self.closed, self.logs_setpoint = True, setpoint is not None or self.chance(0.5)
        if setpoint is None:
            self.start = round(2 * self.response)
        else:
            self.setpoint = setpoint

    def plant(self) -> Plant:
        lags = tuple(float(lag * self.sample_time) for lag in self.lags)
        gain = self.gain / (self.response * self.sample_time) if self.integrating else self.gain
        return Plant(float(gain), lags, self.delay * self.sample_time, self.integrating)

    @property
    def effect(self) -> float:
        """Of one step on the outlet. On a plant that does not settle, within a few response times."""
        if self.shows_slope_only:
            return self.gain * self.step * 3 * self.response / self.lags[0]
        return self.gain * self.step * (3 if self.integrating else 1)


def first_order(test: Experiment) -> None:
    test.set_lags(1)


def second_order(test: Experiment) -> None:
    test.set_lags(2)


def high_order(test: Experiment) -> None:
    test.set_lags(test.random.integers(3, 6))


def integrating(test: Experiment) -> None:
    test.response = test.spread(4, 50)
    test.integrating, test.colour_time = True, test.response * test.spread(0.2, 2)
    test.delay = test.response * (1 if test.chance(0.5) else test.random.uniform(0.25, 0.8))
    test.lags = [test.response - test.delay] if test.delay < test.response else []
    test.set_moves(test.held([1, 0, -1, 0] if test.chance(0.5) else [1, -1, 0, -1, 1, 0], 4, 12))
    if test.chance(0.3):  # the flows in and out are not quite in balance
        test.load += test.random.uniform(-0.15, 0.15)


def level_control(test: Experiment) -> None:
    integrating(test)
    test.close(test.held([1, 0, -1, 0][: test.random.integers(2, 5)], 15, 25))


def on_off_heater(test: Experiment) -> None:
    test.response = test.spread(10, 60)
    test.delay = test.response * test.random.uniform(0.15, 0.6)
    test.limits, test.rest, test.step, test.gain = (0.0, 1.0), 0, 1, test.spread(20, 500)
    test.set_moves(test.held([1, 0] * test.random.integers(3, 6), 2, 10))
    test.shows_slope_only = test.chance(0.5)
    loss = test.rows * (test.spread(3, 30) if test.shows_slope_only else test.spread(0.1, 0.3))
    test.lags = [loss, test.response - test.delay]
    if not test.shows_slope_only:
        test.noise /= 3  # the outlet covers only a part of its range


def not_at_rest(test: Experiment) -> None:
    earlier = np.full(round(3 * test.response), test.random.choice([-1, 1]) * test.random.uniform(0.5, 2.5))
    since = np.zeros(round(test.response * test.random.uniform(0.2, 1)))
    test.start = len(earlier) + len(since)
    test.set_moves(np.concatenate([earlier, since, test.moves]))


def setpoint_steps(test: Experiment) -> None:
    test.close(test.held([1, 0, -1, 0][: test.random.integers(2, 5)], 5, 8))


def dither(test: Experiment) -> None:
    test.close(dither=test.random.uniform(0.3, 1))


def saturation(test: Experiment) -> None:
    """A heat-up from cold that holds the valve at its limit, and then smaller changes of the setpoint."""
    low, high = test.limits = OTHER_LIMITS[test.random.integers(len(OTHER_LIMITS))]
    test.response = test.spread(60, 300)
    test.delay = test.response * test.spread(0.025, 0.08)
    test.set_lags(1)
    test.rest, test.step, test.gain = low, (high - low) / 10, test.gain * 100 / (high - low)
    first = test.random.uniform(5, 7.5)
    test.close(test.held([first, first + 1, first - 2], 2.5, 5))
    test.logs_setpoint = test.chance(0.5)


def lone_step_at_times(test: Experiment) -> None:
    if test.chance(0.4):
        test.set_moves(np.ones(max(round(test.response * test.random.uniform(5, 8)), 300)))


def bad_readings(test: Experiment) -> None:
    lone_step_at_times(test)
    test.bursts = True


def rounded_stamps(test: Experiment) -> None:
    lone_step_at_times(test)
    test.sample_time, test.whole_seconds = test.random.uniform(1.02, 1.15), True


def disturbance(test: Experiment) -> None:
    if test.chance(0.6):
        dither(test)
    slower = test.response * test.spread(0.4, 2) * test.sample_time
    lags = (slower, slower * test.random.uniform(0.3, 0.85))
    gain = test.random.choice([-1, 1]) * test.effect * test.spread(0.3, 1.5)
    path = Plant(gain, lags, test.response * test.sample_time * test.random.uniform(0.1, 1))
    test.disturbance = path, test.wander(test.response * test.spread(0.5, 3)).round(3)


def short_drifting(test: Experiment) -> None:
    test.response = max(test.response, 60)
    test.set_lags(len(test.lags))
    if test.chance(0.5):
        test.close(dither=0.5)
        test.set_moves(test.moves[: round(test.response * test.random.uniform(8, 16))])
    else:
        test.set_moves(test.held([1, 0][: test.random.integers(1, 3)], 1, 2.5))
    test.noise = test.spread(0.02, 0.08)
    test.drift = test.spread(0.15, 0.8) / test.noise


def weak_excitation(test: Experiment) -> None:
    if test.chance(0.5):
        dither(test)
    test.step /= 5
    test.noise, test.coloured = test.spread(0.4, 2), test.spread(0.4, 1.2)


def no_dither(test: Experiment) -> None:
    test.close()
    test.load = 0.5 * test.wander(test.response * test.spread(1, 10))


def sticky_valve(test: Experiment) -> None:
    if test.chance(0.7):
        test.close(test.held([1, 0, -1], 7, 12))
    else:
        test.set_moves(test.held(np.cumsum([0.3, 0.3, 0.3, 1, -0.3, -0.3, -1, -0.3, 0.3, 1]), 2, 3))
    test.stiction = test.random.uniform(0.25, 0.6)
    test.slip = test.stiction * test.random.uniform(0.4, 1)
    test.noise = test.spread(0.005, 0.04)


def gain_by_level(test: Experiment) -> None:
    """At the ends of the range, the gain is 25% to 60% off its mean."""
    staircase = test.held([1, 2, 1, 0, -1, -2, -1, 0], 3, 4)
    test.set_moves(staircase if test.chance(0.6) else test.held(test.random.uniform(-2, 2, 20), 0.7, 2))
    test.curvature = test.random.choice([-1, 1]) * test.random.uniform(0.25, 0.6) / 4


def gain_by_direction(test: Experiment) -> None:
    """Each move up counts 15% to 35% more than the mean, and each move down as much less; or the reverse."""
    test.set_moves(test.held([1, 0, -1, 0, 1, 0] if test.chance(0.5) else [1, 2, 1, 0, -1, 0], 3, 5))
    test.asymmetry = test.random.choice([-1, 1]) * test.random.uniform(0.15, 0.35)


def upset(test: Experiment) -> None:
    test.set_moves(test.held([1, 0, -1, 0], 4, 6))
    begins = round(test.rows * test.random.uniform(0.2, 0.8))
    lasts = test.rows if test.chance(0.5) else round(test.response * test.random.uniform(1, 4))
    test.load[begins : begins + lasts] = test.random.choice([-1, 1]) * test.random.uniform(0.4, 1.2)


def changing_plant(test: Experiment) -> None:
    """In mid-test the gain goes from 10% to 25% above its mean to as far below it; or the reverse."""
    test.set_moves(test.held([1, -1, 1, -1, 1, 0], 3, 4))
    change = test.random.choice([-1, 1]) * test.random.uniform(0.1, 0.25)
    test.gain_factor += np.where(np.arange(test.rows) < test.rows * test.random.uniform(0.45, 0.55), change, -change)


SOUND = (
    *(first_order, second_order, high_order, integrating, level_control, on_off_heater, not_at_rest),
    *(setpoint_steps, dither, saturation, bad_readings, rounded_stamps, disturbance),
)
FAULTS = {sticky_valve: "stick", gain_by_level: "level", gain_by_direction: "direction", upset: "upset"}
UNSOUND = (short_drifting, weak_excitation, no_dither, *FAULTS, changing_plant)
KINDS = {kind.__name__.replace("_", "-"): kind for kind in (*SOUND, *UNSOUND)}


def random_loop(seed: int, kind: str | None = None) -> Loop:
    """By default the kinds come in rotation."""
    kind = kind or list(KINDS)[seed % len(KINDS)]
    test, arrange = Experiment(np.random.default_rng([13, seed])), KINDS[kind]
    arrange(test)
    valve, outlet = _run(test)
    while arrange in SOUND and not _is_sound(test, valve):
        test.noise *= 0.7
        valve, outlet = _run(test)
    plant = test.plant()
    chord = 1 + test.curvature * (valve.min() + valve.max()) / test.step
    options = {"input": "valve", "output": "outlet"}
    if test.disturbance:
        options["disturbances"] = ["feed"]
    if np.ptp(valve) == 0:
        options["input_before"] = test.rest
    truth, table = replace(plant, gain=float(plant.gain * chord)), _table(test, valve, outlet)
    fault = FAULTS.get(arrange, "")
    return Loop(kind, arrange in SOUND, truth, test.sample_time, table, options, fault, test.shows_slope_only)


def _run(test: Experiment) -> tuple[np.ndarray, np.ndarray]:
    """The valve as commanded and the outlet as read, each less its value at rest."""
    plant, random, noise = test.plant(), test.random, test.noise * abs(test.effect)
    walk = np.cumsum(random.normal(size=test.rows)) / math.sqrt(test.rows)
    added = noise * (random.normal(size=test.rows) + test.coloured * test.wander(test.colour_time) + test.drift * walk)
    if test.disturbance:
        path, feed = test.disturbance
        added += path.respond(feed, test.sample_time)
    kp = ki = 0.0
    if test.closed:  # a SIMC PI, somewhat detuned
        slope, time_constant, delay = plant.half_rule(test.sample_time)
        time = delay * random.uniform(2, 4)
        kp = 1 / (slope * time)
        ki = kp * test.sample_time / min(time_constant, 4 * time)
    numerator, denominator = plant.sampled(test.sample_time)
    low, high = ((limit - test.rest) / test.step for limit in test.limits)
    valve, outlet = _simulate(
        (numerator * test.step, denominator, _resolution(test)),
        (kp / test.step, ki / test.step, low, high),
        (test.stiction, test.slip, test.curvature, test.asymmetry),
        (test.moves, test.setpoint * test.effect, test.load, test.gain_factor, added),
    )
    return valve * test.step, outlet


def _resolution(test: Experiment) -> float:
    wanted = test.resolution * test.noise * abs(test.effect)
    decade = 10.0 ** math.floor(math.log10(wanted))
    return decade * max(digit for digit in (1, 2, 5) if digit * decade <= wanted)


@numba.njit(cache=True)
def _simulate(plant, controller, faults, signals):
    numerator, denominator, resolution = plant
    kp, ki, low, high = controller
    stiction, slip, curvature, asymmetry = faults
    moves, setpoint, load, gain_factor, added = signals
    valve, flow, outlet, reading = np.zeros((4, len(moves)))
    integral = position = travel = 0.0
    for row in range(len(moves)):
        for back in range(1, min(len(numerator), row + 1)):
            outlet[row] += numerator[back] * flow[row - back]
        for back in range(1, min(len(denominator), row + 1)):
            outlet[row] -= denominator[back] * outlet[row - back]
        reading[row] = resolution * np.rint((outlet[row] + added[row]) / resolution)
        error = setpoint[row] - reading[row]
        wanted = kp * error + integral + ki * error + moves[row]
        valve[row] = min(max(wanted, low), high)
        if valve[row] == wanted:
            integral += ki * error
        gap = valve[row] - position
        if abs(gap) > stiction:
            move = gap - np.sign(gap) * (stiction - slip)
            position += move
            travel += abs(move)
        flow[row] = gain_factor[row] * (position + curvature * position**2 + asymmetry * travel) + load[row]
    return valve, reading


def _is_sound(test: Experiment, valve: np.ndarray) -> bool:
    plant, time = test.plant(), np.arange(test.rows, dtype=float)
    columns = _sensitivities(plant, valve, test.sample_time)
    # What is asked of the fit, as weights on the relative errors of the gain, the delay and the two slowest lags.
    gain, response_time = np.eye(len(columns))[0], np.array([0, plant.delay, *plant.lags[:2]])
    if test.shows_slope_only:
        gain[2], response_time[2] = -1, 0
    if plant.integrating:
        columns.append(time)
    if test.start:
        columns += [np.exp(-np.maximum(time - test.start, 0) / lag) for lag in test.lags]
        columns.append(plant.respond(time < test.start, test.sample_time))
    if test.disturbance:
        columns += _sensitivities(*test.disturbance, test.sample_time)
    information = _information(test, np.array(columns)[:, test.start :])
    scale = np.outer(*[np.sqrt(np.diag(information))] * 2)
    covariance = np.linalg.inv(information / scale + 1e-12 * np.eye(len(scale))) / scale
    covariance = covariance[: len(gain), : len(gain)]
    asked = (gain, SOUND_GAIN), (response_time / response_time.sum(), SOUND_RESPONSE_TIME)
    return all(1.96 * math.sqrt(weights @ covariance @ weights) <= limit for weights, limit in asked)


def _sensitivities(plant: Plant, moves: np.ndarray, sample_time: float) -> list[np.ndarray]:
    """Of the outlet, to a relative change in the gain, the delay and each of the two slowest lags."""
    nudge, lags = 1e-3, plant.lags
    others = [replace(plant, gain=plant.gain * (1 + nudge)), replace(plant, delay=plant.delay * (1 + nudge))]
    for lag in lags[:2]:
        others.append(replace(plant, lags=tuple(one * (1 + nudge * (one == lag)) for one in lags)))
    outlet = plant.respond(moves, sample_time)
    return [(other.respond(moves, sample_time) - outlet) / nudge for other in others]


def _information(test: Experiment, columns: np.ndarray) -> np.ndarray:
    """Fisher's. Filtering out the noise's two poles leaves a banded covariance, and removes the unknown offset."""
    noise, pole = test.noise * abs(test.effect), math.exp(-1 / test.colour_time)
    both = np.poly([1, pole])
    parts = (
        (noise**2 + _resolution(test) ** 2 / 12, both),
        ((noise * test.coloured) ** 2 * (1 - pole**2), [1, -1, 0]),
        ((noise * test.drift) ** 2 / test.rows, [1, -pole, 0]),
    )
    bands = sum(variance * np.correlate(taps, taps, "full")[2:] for variance, taps in parts)
    filtered = lfilter(both, 1, columns)[:, 2:]
    return filtered @ solveh_banded(np.tile(bands[:, None], filtered.shape[1]), filtered.T, lower=True)


def _table(test: Experiment, valve: np.ndarray, outlet: np.ndarray) -> dict[str, np.ndarray]:
    random, resolution = test.random, _resolution(test)
    level = resolution * round((np.ptp(outlet) * test.spread(0.3, 10) - outlet.min()) / resolution)
    table = {"valve": test.rest + valve, "outlet": level + outlet}
    if test.logs_setpoint:
        table["setpoint"] = level + test.setpoint * test.effect
    if test.disturbance:
        table["feed"] = 20 + test.disturbance[1]
    if test.bursts:
        wrong = random.choice([0.0, np.nan, table["outlet"].max() + 2 * np.ptp(outlet)])
        for row in random.integers(10, test.rows - 10, random.integers(2, 7)):
            table["outlet"][row : row + random.integers(2, 9)] = wrong
    time = np.arange(test.rows - test.start) * test.sample_time
    columns = {name: values[test.start :].round(10) for name, values in table.items()}
    return {"time": time.round(0 if test.whole_seconds else 3), **columns}
