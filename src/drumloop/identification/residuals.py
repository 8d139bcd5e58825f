"""What a fit's residual holds besides noise and drift.

Each suspect is a few more terms for the outlet. It is found guilty if they make the log far more likely, and if what
they explain is large enough to matter to a controller.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from drumloop.analysis.stiction import find_stiction, stem_position
from drumloop.arrays import Floats
from drumloop.identification.path_problem import DELAY, GAIN, SLOW_LAG, Solution
from drumloop.identification.rows import Rows
from drumloop.identification.spectrum import Noise

Cause = Literal["stiction", "level", "direction", "upset", "change", "shape"]


class Bar(NamedTuple):
    price: float  # in twice the log-likelihood; it allows for the number of places in which the suspect was looked for
    share: float  # of the valve's effect


BARS: dict[Cause, Bar] = {
    "level": Bar(16, 0.04),
    "direction": Bar(18, 0.04),
    "stiction": Bar(22, 0.04),
    "upset": Bar(26, 0.08),
    "change": Bar(30, 0.06),
    "shape": Bar(30, 0.1),
}
SECOND_UPSET_PRICE = 20.0
BEYOND_DOUBT = 100.0
GAIN_SHIFT = 0.08  # a suspect that moves the gain by this share matters too
BANDS = np.geomspace(0.03, 0.7, 8)  # of the valve's range in the log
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
        return self.share > BARS[self.cause].share or abs(self.gain_shift) > GAIN_SHIFT


def examine(solution: Solution) -> tuple[list[Suspect], Solution]:
    """The suspects that the data bear out, and the paths that remain once the first is allowed for, if it matters."""
    found = _borne_out(solution)
    if found and found[0].cause == "upset" and _is_from_before(found[0], solution):
        solution = _allowing_for("upset", solution)
        found = _borne_out(solution)
    if not found or not found[0].matters or found[0].cause in ("shape", "stiction"):
        return found, solution
    return found, _allowing_for(found[0].cause, solution)


def _borne_out(solution: Solution) -> list[Suspect]:
    trial = _Trial(solution)
    found = [one for one in map(trial.judged, BARS) if one.evidence > 0]
    found.sort(key=lambda one: (not one.matters, -one.evidence))
    sticking = next((one for one in found if one.cause == "stiction"), None)
    if sticking is None or not found[0].matters:
        return found
    # A sticking stem's terms can mimic much else. The valve is blamed if a test of another kind agrees, or if
    # nothing else comes near.
    others = [one for one in found if one is not sticking]
    if band := _band(solution.problem.rows):
        return [replace(sticking, where=band, share=max(sticking.share, found[0].share)), *others]
    return found if sticking.evidence > 1.5 * max((one.evidence for one in others), default=0) else others


def _band(rows: Rows) -> float | None:
    outlet = np.where((rows.weight > 0) & (rows.age > 0), rows.outlet, np.nan)
    return find_stiction(np.roll(rows.inputs[0], -1), outlet, None, rows.period)


def _is_from_before(upset: Suspect, solution: Solution) -> bool:
    """A move of the valve just before the log began is still on its way for a dead time."""
    return bool(solution.problem.unknown_start[0] and upset.where <= solution.parameters[DELAY] + 1)


def _allowing_for(cause: Cause, solution: Solution) -> Solution:
    problem = solution.problem
    for _ in range(2):
        terms, _ = _Trial(problem.at(solution.parameters, solution.noise)).terms(cause)
        solution = solution.changed(bends=np.vstack([*problem.bends, problem.spectrum.transform(terms)]))
    return solution


class _Trial:
    def __init__(self, solution: Solution) -> None:
        self.solution, self.problem, self.rows = solution, solution.problem, solution.problem.rows
        self.columns, self.starts = solution.columns(), solution.starts
        whitened = self.starts.removed(self.columns)
        self.basis = np.linalg.qr(whitened[:-1].T)[0].T
        self.left = self._unexplained(self.columns[-1:])[0]
        self.valve = self.rows.inputs[0] - self.rows.nominal[0]
        self.effect = self._response(self.valve)

    def terms(self, cause: Cause) -> tuple[Floats, float]:
        """[term, row], and the `where` of the suspect."""
        problem, parameters, valve = self.problem, self.solution.parameters, self.valve
        if cause == "level":
            return np.array([self._response(valve**2), (self.effect - self.effect.mean()) ** 2]), 0.0
        if cause == "direction":
            # Gains that differ by direction wind the outlet on with every move. Lags that differ leave it as it was.
            travel = np.cumsum(np.abs(np.diff(valve, prepend=valve[0])) * (self.rows.age > 0))
            rate = problem.delayed(parameters, 0, valve)[0] - (0.0 if problem.integrating else self.effect)
            return np.array([self._response(travel), problem.through_lags(parameters, 0, np.abs(rate))]), 0.0
        if cause == "stiction":
            return self._likeliest([self._sticking(band) for band in BANDS * np.ptp(valve)])
        if cause == "upset":
            return self._upsets()
        if cause == "change":
            return self._likeliest([self._changed(share * len(valve)) for share in CHANGE_PLACES])
        scales = self._response_rows() * np.geomspace(0.1, 3, 4)
        lagged = [self.rows.lagged(self.effect, np.exp(-1 / scale)) - self.effect for scale in scales]
        return np.array([*lagged, problem.through_lags(parameters, 0, valve) - self.effect]), 0.0

    def judged(self, cause: Cause) -> Suspect:
        spectrum, solution = self.problem.spectrum, self.solution
        terms, where = self.terms(cause)
        columns, noise = np.vstack([self.columns[:-1], spectrum.transform(terms), self.columns[-1:]]), solution.noise
        for _ in range(2):
            step, left, noise = self._extended(columns, noise)
        before = self.left / self.starts.weights
        effect = abs(solution.parameters[GAIN]) * np.linalg.norm(spectrum.transform(self.effect[None]))
        change = np.zeros(len(solution.parameters))
        change[self.problem.free] = step[: len(self.columns) - 1]
        explained, price = np.sum((before - left) ** 2), BARS[cause].price
        evidence = spectrum.fit(before**2, solution.noise).cost - noise.cost
        if cause in ("upset", "change") and evidence < BEYOND_DOUBT:
            # Any step taken out of a drift changes much of it, and leaves as much as there was.
            explained = min(explained, max(before @ before - left @ left, 0.0))
        price += SECOND_UPSET_PRICE * (cause == "upset" and len(terms) > 1)
        return Suspect(
            cause,
            evidence=evidence - price,
            share=float(np.sqrt(explained) / max(effect, 1e-100)),
            gain_shift=float(change[GAIN] / (solution.parameters[GAIN] or 1e-100)),
            time_shift=0.0 if cause == "shape" else float(change[SLOW_LAG:4].sum() / self._response_rows()),
            where=float(where),
        )

    def _extended(self, columns: Floats, noise: Noise) -> tuple[Floats, Floats, Noise]:
        """One step for the parameters and the terms together, what it leaves, and the noise of that."""
        starts = self.solution.starts_under(noise)
        whitened = starts.removed(columns)
        step = _least_squares(whitened[:-1], whitened[-1])
        left = (whitened[-1] - step @ whitened[:-1]) / starts.weights
        return step, left, self.problem.spectrum.fit(left**2, noise)

    def _unexplained(self, transformed: Floats) -> Floats:
        whitened = self.starts.removed(transformed)
        return np.asarray(whitened - whitened @ self.basis.T @ self.basis)

    def _explained(self, terms: Floats) -> float:
        whitened = self._unexplained(self.problem.spectrum.transform(terms))
        return float(_least_squares(whitened, self.left) @ whitened @ self.left)

    def _likeliest(self, variants: list[tuple[Floats, float]]) -> tuple[Floats, float]:
        return max(variants, key=lambda one: self._explained(one[0]))

    def _response(self, signal: Floats) -> Floats:
        return self.problem.response(self.solution.parameters, 0, signal)

    def _response_rows(self) -> float:
        parameters = self.solution.parameters
        slow = 0.0 if self.problem.integrating else parameters[SLOW_LAG]
        return max(float(slow + parameters[DELAY]) + self.problem.quick_lag(parameters), 1.0)

    def _sticking(self, band: float) -> tuple[Floats, float]:
        stems = (stem_position(self.valve, self.rows.age == 0, band, jump) for jump in (0.0, band))
        return np.array([self._response(one - self.valve) for one in stems]), band

    def _changed(self, row: float) -> tuple[Floats, float]:
        later = np.where(np.arange(len(self.valve)) >= row, 1.0, 0.0)
        rate = np.diff(self.effect, prepend=self.effect[0])
        signals = (later, later * self.valve, later * rate * (self.rows.age > 0))
        return np.array([self.problem.through_lags(self.solution.parameters, 0, one) for one in signals]), row

    def _upsets(self) -> tuple[Floats, float]:
        """The step of the load that best matches the residual, and its row; with a second, if that is as clear."""
        first, row = self._upset(np.zeros((0, len(self.valve))))
        both, _ = self._upset(first)
        return both if self._explained(both) > self._explained(first) + SECOND_UPSET_PRICE else first, row

    def _upset(self, terms: Floats) -> tuple[Floats, float]:
        """`terms` and one more step, which is abrupt or comes through the valve's lags."""
        spectrum, count, parameters = self.problem.spectrum, len(self.valve), self.solution.parameters
        size, rows = next_fast_len(2 * count, real=True), np.arange(count)
        step = self.problem.through_lags(parameters, 0, np.where(rows > 0, 1.0, 0.0))[self.rows.first == 0]
        shapes = rfft(np.array([np.ones(count), np.pad(step, (0, count - len(step)), "edge")]), size)
        whitened = self._unexplained(spectrum.transform(terms))
        left = self.left - _least_squares(whitened, self.left) @ whitened
        pull = rfft(spectrum.restore(left * self.starts.weights, count), size)
        abrupt, lagged = np.abs(irfft(pull * shapes.conj(), size)[:, :count]).argmax(axis=1).tolist()
        loaded = self.problem.through_lags(parameters, 0, np.where(rows > lagged, 1.0, 0.0))
        return self._likeliest([(np.vstack([terms, rows >= abrupt]), abrupt), (np.vstack([terms, loaded]), lagged)])


def _least_squares(columns: Floats, target: Floats) -> Floats:
    products = columns @ columns.T
    return np.asarray(np.linalg.solve(products + np.diag(1e-7 * products.diagonal() + 1e-100), columns @ target))
