"""Margins of the sampled loop, with the exact delay and every path by which a controller's model feeds back.

A user's own Python controller has no known response, so it has no margins.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from drumloop.arrays import Flags, Floats
from drumloop.control.controller import Controller
from drumloop.control.design import Response, SampledPath, peak_sensitivity
from drumloop.control.gains import Gains
from drumloop.models.dynamics import pole
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.plant import Plant

Range = tuple[float, float]

GAIN_FACTORS, DELAY_FACTORS = (0.8, 1.2), (0.7, 1.3)  # the drum's proportions
BOX_DELAYS = 9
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


@dataclass(frozen=True)
class Box:
    """The ranges within which the valve path's gain and delay may lie."""

    gain: Range  # the weaker end first
    delay: Range

    @classmethod
    def around(cls, plant: Plant, brand: str) -> "Box":
        """On a drum, all that its brands and flows span. On any other plant, the same proportions about the brand."""
        if plant.kind == "drum":
            gains = [*(one.gain for one in plant.brands.values()), *(plant.first.gain * one for one in GAIN_FACTORS)]
            return cls((min(gains, key=abs), max(gains, key=abs)), (plant.transport.low, plant.transport.high))
        gain, delay = plant.brands[brand].gain, plant.brands[brand].delay
        (weak, strong), (short, long) = GAIN_FACTORS, DELAY_FACTORS
        return cls((gain * weak, gain * strong), (delay * short, delay * long))

    @property
    def weakest(self) -> float:
        """The weaker gain, as a share of the stronger."""
        return self.gain[0] / self.gain[1]

    def strong_edge(self, path: ProcessPath) -> list[ProcessPath]:
        """From the shortest delay to the longest. At any other gain a loop is one of these, scaled down."""
        delays = np.unique(np.linspace(*self.delay, BOX_DELAYS)).tolist()
        return [replace(path, gain=self.gain[1], delay=delay) for delay in delays]


def gains_of(controller: Controller, brand: str) -> Gains:
    own = controller.resolved["brands"][brand]
    return Gains(*(own[name] for name in Gains._fields))


def valve_path(plant: Plant, brand: str) -> ProcessPath:
    """By the plant file, for small changes about the brand's rest."""
    return linear_paths(plant, plant.brands[brand])[VALVE]


def grid_for(plant: Plant, path: ProcessPath, period: float, extra_delay: float = 0.0) -> SampledPath:
    """`path` and the probe, about as a controller of this period sees them. Its grid is fine enough for that loop."""
    lag = (path.delay + plant.outlet.lag + extra_delay) / period + 0.5
    return SampledPath(path.gain, float(pole(path.time_constant, period)), lag, period)


def sampled_response(plant: Plant, path: ProcessPath, grid: SampledPath, window: int = 0) -> Response:
    """From a held command, through `path` and the plant's probe, to the means that the controller acts on.

    Those are of a period's samples, or of the last `window`. The response is on `grid.omega`.
    """
    step, count = plant.sample_time, round(grid.period / plant.sample_time)
    lasts = path.delay + 16 * (path.time_constant + plant.outlet.lag)
    periods = grid.steps * math.ceil((lasts / grid.period + 3) / grid.steps)
    reading = path.response(np.arange(periods * count) < count, step)
    if plant.outlet.lag:
        reading = ProcessPath(1.0, plant.outlet.lag, 0.0).response(reading, step)
    # A mean ends with the sample at which the controller acts.
    window = window or count
    sums = np.cumsum(np.append(np.zeros(window), reading))
    means = (sums[window::count] - sums[:-window:count]) / window
    return np.fft.rfft(means.reshape(-1, grid.steps).sum(axis=0))


def is_stable(loop: Response) -> Any:
    """Whether each sampled loop is stable when closed. The last axis runs evenly from zero to Nyquist.

    Encirclements settle it unless the controller has unstable poles of its own, as a Smith predictor may. So the
    sensitivity's impulse response must also die away forwards in time: an unstable pole's dies away backwards.
    """
    encircles = np.unwrap(np.angle(1 + loop))[..., -1] < -np.pi / 2
    energy = np.fft.irfft(1 / (1 + loop)) ** 2
    quarters = energy.reshape(*energy.shape[:-1], 4, -1).sum(axis=-1)
    return ~encircles & (quarters[..., 3] <= quarters[..., 2] + 1e-6 * quarters.sum(axis=-1))


@dataclass(frozen=True, eq=False)
class Loop:
    """An open loop's response on `grid.omega`."""

    grid: SampledPath
    response: Response
    is_sound: bool = True  # whether any loop inside the controller is stable

    @property
    def stable(self) -> bool:
        return self.is_sound and bool(is_stable(self.response))

    def refined(self) -> tuple[Floats, Response]:
        """On a grid that also holds the slowest crossover and the peak. Less its integrator, the loop is smooth."""
        omega, period = self.grid.omega, self.grid.period
        smooth = CubicSpline(omega, self.response * (1 - self.grid.z_inverse))
        fine = np.geomspace(omega[1] / 100, omega[-1], 600)
        nearest = int(np.argmin(np.abs(1 + self.response)))
        about_peak = np.linspace(omega[max(nearest - 1, 1)], omega[min(nearest + 1, len(omega) - 1)], 24)[1:-1]
        fine = np.unique(np.concatenate([fine[fine < 20 * omega[1]], omega[20:], about_peak]))
        return fine, smooth(fine) / (1 - np.exp(-1j * fine * period))

    def ms(self, weakest: float = 1.0) -> float:
        """The one Ms of every limit and report. It is infinite for an unstable loop."""
        return peak_sensitivity(self.refined()[1], weakest) if self.stable else math.inf

    def margins(self) -> Margins:
        return margins_of(*self.refined()) if self.stable else UNSTABLE


def margins_of(omega: Floats, loop: Response) -> Margins:
    """Of a loop that is stable when closed, from its frequency data."""
    import control

    # Beyond its last sizeable lobe a delay only adds crossings, each of which costs a search.
    size, crossing = np.abs(loop), np.flatnonzero(phase_crossings(loop))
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


def is_sound(controller: Controller, place: int) -> bool:
    """Whether that brand's inner loop is stable. From outside, a wildly unstable one looks like a quick one."""
    return not controller.inner_loops or bool(is_stable(controller.inner_loops[place]))


def loop_through(controller: Controller, plant: Plant, brand: str, path: ProcessPath | None = None) -> Loop:
    """The controller as it acts on that brand, around `path` or else the plant file's own."""
    index = list(plant.brands).index(brand)
    grid = controller.model.paths[index]
    response = controller.feedback[index] * sampled_response(plant, path or valve_path(plant, brand), grid)
    return Loop(grid, response, is_sound(controller, index))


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
    edge = box_edge(box, controller, plant, brand)
    corners = [edge[0], edge[-1], replace(edge[-1], response=box.weakest * edge[-1].response)]
    ms = max(loop.ms(box.weakest) for loop in edge)
    return worst(loop.margins() for loop in corners)._replace(ms=ms) if math.isfinite(ms) else UNSTABLE
