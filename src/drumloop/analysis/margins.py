"""Margins of the sampled loop, with the exact delay and every path by which a controller's model feeds back.

A user's own Python controller has no known response, so it has no margins.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from drumloop.analysis.box import Box
from drumloop.arrays import Flags, Floats
from drumloop.control.controller import Controller
from drumloop.control.design import Response, SampledPath, peak_sensitivity
from drumloop.control.gains import Gains
from drumloop.models.dynamics import pole
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.plant import Plant

SPARSE_LINES = 20  # at the start of an even grid, too far apart for their frequency
FRAGILE_MS = 4.0  # beyond this a stable loop rings for many cycles


class Margins(NamedTuple):
    """An unstable loop has no margins, and an infinite Ms."""

    gain: float  # the factor by which the plant's gain may grow
    phase: float  # degrees
    delay: float  # seconds by which the plant's delay may grow
    ms: float

    @property
    def stable(self) -> bool:
        return math.isfinite(self.ms)


UNSTABLE = Margins(0.0, 0.0, 0.0, math.inf)


def worst(margins: Iterable[Margins]) -> Margins:
    """Each figure at its own worst."""
    gain, phase, delay, ms = zip(*margins, strict=True)
    return Margins(min(gain), min(phase), min(delay), max(ms))


def gains_of(controller: Controller, brand: str) -> Gains:
    own = controller.resolved["brands"][brand]
    return Gains(*(own[name] for name in Gains._fields))


def valve_path(plant: Plant, brand: str) -> ProcessPath:
    """By the plant file, for small changes about the brand's rest."""
    return linear_paths(plant, plant.brands[brand])[VALVE]


def grid_for(plant: Plant, path: ProcessPath, period: float, extra_delay: float = 0.0) -> SampledPath:
    """`path` and the probe, about as a controller of this period sees them. Its grid is fine enough for that loop."""
    lag = (path.delay + plant.outlet.lag + extra_delay) / period + 0.5
    return replace(SampledPath.of(path, period), lag=lag)


def sampled_response(plant: Plant, path: ProcessPath, omega: Floats, period: float, window: int = 0) -> Response:
    """From a held command, through `path` and the plant's probe, to the means that the controller acts on.

    Those are of a period's samples, or of the last `window`.
    """
    step, count = plant.sample_time, round(period / plant.sample_time)
    window = window or count
    lags = [lag for _, lag in path.partial_fractions()] + [plant.outlet.lag]
    poles = [float(pole(lag, step)) ** count for lag in lags] + [1.0] * path.integrating
    # Past the delay and the window only the poles shape the answer to a pulse, so its start gives the numerator.
    silent, periods = int(path.delay / period), len(poles) + window // count + 3
    sooner = replace(path, delay=max(path.delay - silent * period, 0.0))
    reading = sooner.response(np.arange(periods * count) < count, step)
    if plant.outlet.lag:
        reading = ProcessPath(1.0, plant.outlet.lag, 0.0).response(reading, step)
    # A mean ends with the sample at which the controller acts.
    sums = np.cumsum(np.append(np.zeros(window), reading))
    means = (sums[window::count] - sums[:-window:count]) / window
    numerator = np.convolve(means, np.poly(poles))[:periods]
    z_inverse = np.exp(-1j * omega * period)
    response: Response = np.exp(-1j * omega * period * silent) * np.polyval(numerator[::-1], z_inverse)
    for one in poles:
        response = response / (1 - one * z_inverse)
    return response


def phase_of(response: Response) -> Floats:
    """Unwrapped, from a start near 0, or near minus a quarter or a half turn for one integrator or two."""
    phase: Floats = np.unwrap(np.angle(response))
    return phase - 2 * np.pi * (phase[..., :1] > np.pi / 2)


def encircles(loop: Response) -> Any:
    """Whether each loop winds around -1. The last axis runs from near zero to Nyquist."""
    return phase_of(1 + loop)[..., -1] < -np.pi / 2


def is_stable(loop: Response) -> Any:
    """Whether each sampled loop is stable when closed. The last axis runs evenly from zero to Nyquist.

    Encirclements settle it unless the controller has unstable poles of its own, as a Smith predictor may. So the
    sensitivity's impulse response must also die away forwards in time: an unstable pole's dies away backwards.
    """
    energy = np.fft.irfft(1 / (1 + loop)) ** 2
    quarters = energy.reshape(*energy.shape[:-1], 4, -1).sum(axis=-1)
    return ~encircles(loop) & (quarters[..., 3] <= quarters[..., 2] + 1e-6 * quarters.sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Loop:
    """An open loop's response on `grid.omega`."""

    grid: SampledPath
    response: Response
    is_sound: bool = True  # whether any loop inside the controller is stable
    integrating: bool = False  # whether the plant is

    @property
    def stable(self) -> bool:
        # Around an integrator a weak loop swings more slowly than the grid can show.
        return self.is_sound and bool(not encircles(self.refined[1]) if self.integrating else is_stable(self.response))

    @cached_property
    def refined(self) -> tuple[Floats, Response]:
        """On a grid that also holds the slowest crossover and the peak. Less its integrators, the loop is smooth."""
        omega, period, integrators = self.grid.omega, self.grid.period, 1 + self.integrating
        nearest = int(np.argmin(np.abs(1 + self.response)))
        known = slice(max(nearest, SPARSE_LINES) + 30)
        smooth = CubicSpline(omega[known], self.response[known] * (1 - self.grid.z_inverse[known]) ** integrators)
        slow = np.geomspace(omega[1] / 100, omega[-1], 600 * integrators)
        about_peak = np.linspace(omega[max(nearest - 1, 1)], omega[min(nearest + 1, len(omega) - 1)], 24)[1:-1]
        added = np.append(slow[slow < SPARSE_LINES * omega[1]], about_peak)
        between = smooth(added) / (1 - np.exp(-1j * added * period)) ** integrators
        fine, order = np.unique(np.append(added, omega[SPARSE_LINES:]), return_index=True)
        return fine, np.append(between, self.response[SPARSE_LINES:])[order]

    def least_gain(self) -> float:
        """The share of the plant's gain below which a stable loop turns unstable; 0 where there is none."""
        sizes = crossing_sizes(self.refined[1])
        return float(1 / sizes[sizes > 1].min(initial=math.inf))

    def ms(self, weakest: float = 1.0) -> float:
        """The one Ms of every limit and report. It is infinite for an unstable loop."""
        if not self.stable or (weakest < 1 and weakest <= self.least_gain()):
            return math.inf
        return peak_sensitivity(self.refined[1], weakest)

    def margins(self) -> Margins:
        return margins_of(*self.refined) if self.stable else UNSTABLE


def margins_of(omega: Floats, loop: Response) -> Margins:
    """Of a loop that is stable when closed, from its frequency data."""
    import control

    # Beyond its last sizeable lobe a delay only adds crossings, each of which costs a search.
    size, crossing = np.abs(loop), np.flatnonzero(phase_crossings(loop))
    crossing = crossing[size[crossing + 1] < 1]
    crossing = crossing[size[crossing] >= 0.9 * size[crossing].max(initial=0.0)]
    end = max(*crossing[-1:], *np.flatnonzero(size >= 1)[-1:], int(np.argmin(np.abs(1 + loop))), 0) + 10
    data = control.frd(loop[:end], omega[:end], smooth=True)
    gains, phases, _, _, crossovers, _ = control.stability_margins(data, returnall=True)
    at_nyquist = [-1 / loop[-1].real] if loop[-1].real < 0 else []  # a crossing that is not passed through
    return Margins(
        gain=float(min((one for one in (*gains, *at_nyquist) if one > 1), default=math.inf)),
        phase=float(np.min(np.abs(phases), initial=math.inf)),
        delay=float(np.min(np.radians(np.mod(phases, 360)) / crossovers, initial=math.inf)),
        ms=peak_sensitivity(loop),
    )


def phase_crossings(loop: Response) -> Flags:
    """Whether the loop crosses the negative real axis between each frequency and the next."""
    return (loop.imag[..., :-1] * loop.imag[..., 1:] <= 0) & (loop.real[..., :-1] < 0)


def crossing_sizes(loop: Response) -> Floats:
    """The loop's gain wherever it crosses the negative real axis."""
    at = np.flatnonzero(phase_crossings(loop))
    before, after = loop[at], loop[at + 1]
    share = np.abs(before.imag) / np.maximum(np.abs(after.imag - before.imag), 1e-300)
    return np.abs(before + share * (after - before))


def is_sound(controller: Controller, place: int) -> bool:
    """Whether that brand's inner loop is stable. From outside, a wildly unstable one looks like a quick one."""
    return not controller.inner_loops or bool(is_stable(controller.inner_loops[place]))


def loop_through(controller: Controller, plant: Plant, brand: str, path: ProcessPath | None = None) -> Loop:
    """The controller as it acts on that brand, around `path` or else the plant file's own."""
    index = list(plant.brands).index(brand)
    grid = controller.model.paths[index]
    path = path or valve_path(plant, brand)
    response = controller.feedback[index] * sampled_response(plant, path, grid.omega, grid.period)
    return Loop(grid, response, is_sound(controller, index), path.integrating)


def on_plant(controller: Controller, plant: Plant) -> dict[str, Margins]:
    """Per brand, on the plant file."""
    return {brand: loop_through(controller, plant, brand).margins() for brand in plant.brands if controller.feedback}


def ms_of(controller: Controller, plant: Plant) -> float:
    """On the plant file, for the worst brand."""
    return max(loop_through(controller, plant, brand).ms() for brand in plant.brands)


def box_edge(box: Box, controller: Controller, plant: Plant, brand: str) -> list[Loop]:
    """The loops at the box's strongest gain, while the controller's own model stays as it is."""
    return [loop_through(controller, plant, brand, path) for path in box.strong_edge(valve_path(plant, brand))]


def ms_in(box: Box, controller: Controller, plant: Plant, brand: str) -> float:
    return max(loop.ms(box.weakest) for loop in box_edge(box, controller, plant, brand))


def worst_in(box: Box, controller: Controller, plant: Plant, brand: str) -> Margins:
    """The three margins are least at a corner, but Ms may peak between the corners."""
    ms = ms_in(box, controller, plant, brand)
    if math.isinf(ms):
        return UNSTABLE
    paths = sorted(box.corners(valve_path(plant, brand)), key=lambda path: path.response_time)
    corners = [loop_through(controller, plant, brand, path) for path in paths]
    corners.append(replace(corners[-1], response=box.weakest * corners[-1].response))
    return worst(loop.margins() for loop in corners)._replace(ms=ms)
