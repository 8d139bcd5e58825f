"""What a fit's residual holds besides noise and drift.

Each suspect is a few more terms for the outlet. It is found guilty if they make the log far more likely, and if what
they explain is large enough to matter to a controller.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from drumloop.arrays import Floats, Ints
from drumloop.engine import kernel
from drumloop.identification.path_problem import DELAY, GAIN, SLOW_LAG, Solution
from drumloop.identification.spectrum import Noise

Cause = Literal["stiction", "level", "direction", "upset", "change", "shape"]

# What each has to gain in twice the log-likelihood, which allows for the number of places in which it was looked for,
# and how much of the valve's effect it has to explain.
PRICES: dict[Cause, float] = {"level": 14, "direction": 16, "stiction": 20, "upset": 26, "change": 28, "shape": 30}
SHARES: dict[Cause, float] = {
    "level": 0.04,
    "direction": 0.04,
    "stiction": 0.04,
    "upset": 0.1,
    "change": 0.07,
    "shape": 0.1,
}
GAIN_SHIFT = 0.05  # a suspect that moves the gain by this share matters too
BANDS = np.geomspace(0.02, 0.7, 10)  # of the valve's range in the log
CHANGE_PLACES = np.linspace(0.15, 0.85, 8)  # in the log


@dataclass(frozen=True)
class Suspect:
    cause: Cause
    evidence: float  # in twice the log-likelihood, beyond its price
    share: float  # the spread of what it explains, against that of the valve's effect
    gain_shift: float  # as a share of the gain
    time_shift: float  # of the delay plus lags, as a share of them
    where: float  # the band of a sticking valve, or the row of an upset or a change

    @property
    def matters(self) -> bool:
        return self.share > SHARES[self.cause] or abs(self.gain_shift) > GAIN_SHIFT


def suspects(solution: Solution) -> list[Suspect]:
    """Those that the data bear out, the likeliest first."""
    trial = _Trial(solution)
    found = [trial.judged(cause, terms, where) for cause, terms, where in trial.charges()]
    return sorted((one for one in found if one.evidence > 0), key=lambda one: -one.evidence)


class _Trial:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem, self.rows = solution, solution.problem, solution.problem.rows
        self.columns, self.starts = solution.columns(), solution.starts()
        whitened = self.starts.removed(self.columns)
        self.basis = np.linalg.qr(whitened[:-1].T)[0].T
        self.left = self._unexplained(self.columns[-1:])[0]
        self.valve = self.rows.inputs[0] - self.rows.nominal[0]
        self.effect = self._response(self.valve)

    def charges(self) -> Iterator[tuple[Cause, Floats, float]]:
        problem, parameters, valve = self.problem, self.solution.parameters, self.valve
        drive = problem.delayed(parameters, 0, valve)[0]
        yield "level", np.array([self._response(valve**2), (self.effect - self.effect.mean()) ** 2]), 0.0
        # Gains that differ by direction wind the outlet on with every move. Lags that differ leave it where it was.
        travel = np.cumsum(np.abs(np.diff(valve, prepend=valve[0])) * (self.rows.age > 0))
        rate = drive if problem.integrating else drive - self.effect
        yield "direction", np.array([self._response(travel), problem.through_lags(parameters, 0, np.abs(rate))]), 0.0
        yield "stiction", *self._likeliest([self._sticking(band) for band in BANDS * np.ptp(valve)])
        yield "upset", *self._upsets()
        yield "change", *self._likeliest([self._changed(share * len(valve)) for share in CHANGE_PLACES])
        scales = self._response_rows() * np.geomspace(0.1, 3, 4)
        lagged = [self.rows.lagged(self.effect, np.exp(-1 / scale)) - self.effect for scale in scales]
        yield "shape", np.array([*lagged, problem.through_lags(parameters, 0, valve) - self.effect]), 0.0

    def judged(self, cause: Cause, terms: Floats, where: float) -> Suspect:
        spectrum, solution = self.problem.spectrum, self.solution
        columns, noise = np.vstack([self.columns[:-1], spectrum.transform(terms), self.columns[-1:]]), solution.noise
        for _ in range(2):
            step, left, noise = self._extended(columns, noise)
        before = self.left / self.starts.weights
        effect = abs(solution.parameters[GAIN]) * np.linalg.norm(spectrum.transform(self.effect[None]))
        change = np.zeros(len(solution.parameters))
        change[self.problem.free] = step[: len(self.basis)]
        return Suspect(
            cause,
            evidence=spectrum.fit(before**2, solution.noise).cost - noise.cost - PRICES[cause],
            share=float(np.linalg.norm(before - left) / max(effect, 1e-300)),
            gain_shift=float(change[GAIN] / (solution.parameters[GAIN] or 1e-300)),
            time_shift=float(change[SLOW_LAG:4].sum() / self._response_rows()),
            where=float(where),
        )

    def _extended(self, columns: Floats, noise: Noise) -> tuple[Floats, Floats, Noise]:
        """One step for the parameters and the terms together, what it leaves, and the noise of that."""
        starts = self.solution.starts(noise.variance)
        whitened = starts.removed(columns)
        step = _least_squares(whitened[:-1], whitened[-1])
        left = (whitened[-1] - step @ whitened[:-1]) / starts.weights
        return step, left, self.problem.spectrum.fit(left**2, noise)

    def _unexplained(self, transformed: Floats) -> Floats:
        whitened = self.starts.removed(transformed)
        return np.asarray(whitened - whitened @ self.basis.T @ self.basis)

    def _likeliest(self, variants: list[tuple[Floats, float]]) -> tuple[Floats, float]:
        def explained(variant: tuple[Floats, float]) -> float:
            terms = self._unexplained(self.problem.spectrum.transform(variant[0]))
            return float(_least_squares(terms, self.left) @ terms @ self.left)

        return max(variants, key=explained)

    def _response(self, signal: Floats) -> Floats:
        return self.problem.response(self.solution.parameters, 0, signal)

    def _response_rows(self) -> float:
        parameters = self.solution.parameters
        slow = 0.0 if self.problem.integrating else parameters[SLOW_LAG]
        return max(float(slow + parameters[DELAY]) + self.problem.quick_lag(parameters), 1.0)

    def _sticking(self, band: float) -> tuple[Floats, float]:
        """A stem that jumps to the command once that is `band` away, and one that trails it by half of that."""
        stems = np.empty((2, len(self.valve)))
        _stick(self.valve, self.rows.first, band, stems[0], stems[1])
        return np.array([self._response(stem - self.valve) for stem in stems]), band

    def _changed(self, row: float) -> tuple[Floats, float]:
        later, rate = 1.0 * (np.arange(len(self.valve)) >= row), np.diff(self.effect, prepend=self.effect[0])
        signals = (later, later * self.valve, later * rate * (self.rows.age > 0))
        return np.array([self.problem.through_lags(self.solution.parameters, 0, one) for one in signals]), row

    def _upsets(self) -> tuple[Floats, float]:
        """The two steps of the load that best match the residual, abrupt and through the lags, and the first's row."""
        spectrum, count, parameters = self.problem.spectrum, len(self.valve), self.solution.parameters
        size, rows = next_fast_len(2 * count, real=True), np.arange(count)
        step = self.problem.through_lags(parameters, 0, 1.0 * (rows > 0))[self.rows.first == 0]
        shapes = rfft(np.array([np.ones(count), np.pad(step, (0, count - len(step)), "edge")]), size)
        left, terms, found = self.left, np.zeros((0, count)), []
        for _ in range(2):
            pull = rfft(spectrum.restore(left * self.starts.weights, count), size)
            abrupt, lagged = np.abs(irfft(pull * shapes.conj(), size)[:, :count]).argmax(axis=1)
            loaded = self.problem.through_lags(parameters, 0, 1.0 * (rows > lagged))
            terms = np.vstack([terms, rows >= abrupt, loaded])
            whitened = self._unexplained(spectrum.transform(terms))
            left = self.left - _least_squares(whitened, self.left) @ whitened
            found.append(lagged)
        return terms, float(found[0])


def _least_squares(columns: Floats, target: Floats) -> Floats:
    products = columns @ columns.T
    return np.asarray(np.linalg.solve(products + np.diag(1e-7 * products.diagonal() + 1e-100), columns @ target))


@kernel
def _stick(command: Floats, first: Ints, band: float, jumping: Floats, trailing: Floats) -> None:
    for row in range(len(command)):
        if first[row] == row:
            jumping[row] = trailing[row] = command[row]
        else:
            jumping[row] = command[row] if abs(command[row] - jumping[row - 1]) > band else jumping[row - 1]
            trailing[row] = min(max(trailing[row - 1], command[row] - band / 2), command[row] + band / 2)
