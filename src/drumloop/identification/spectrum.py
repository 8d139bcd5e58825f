"""The likelihood of a residual whose noise and drift have a smooth spectrum of unknown shape.

A cosine transform leaves white noise and a random walk with independent coefficients, and any smooth spectrum nearly
so. Twice the negative log-likelihood is then `sum(log S + c^2 / S)` over the coefficients `c`. The spectrum `S` is a
mixture of white noise and of noise through one or two lags, at every time scale that the log can show.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.fft import dct, idct, next_fast_len
from scipy.optimize import nnls

from drumloop.arrays import Floats, Ints
from drumloop.errors import InputError
from drumloop.identification.rows import Rows

FEWEST_COEFFICIENTS = 8
FILLED_ROWS = 3
BRIDGED_ROWS = 20  # the level is taken to hold across a gap of this many, and is free after a longer one
BAND_RATIO, CORNER_RATIO = 1.06, 2.5  # of frequencies, from each one to the next
FLOOR = 3e-3  # of the outlet's spread; without it a quiet probe's fit chases errors that matter to no controller
TRIMMED_FROM = 2000  # rows; a longer piece loses its last few, down to a length that transforms quickly


class TooFewRowsError(InputError):
    pass


@dataclass(frozen=True, eq=False)
class Noise:
    mixture: Floats  # how much of each of the spectrum's shapes
    variance: Floats  # per band of frequencies
    cost: float  # twice the negative log-likelihood


class Spectrum:
    """The scored rows in unbroken pieces, each with a level of its own."""

    def __init__(self, rows: Rows, white: bool = False) -> None:
        self.is_white, scored = white, np.flatnonzero(rows.weight)
        if sum(len(piece) - 1 for piece in _pieces(scored, rows.first)) < FEWEST_COEFFICIENTS:
            raise TooFewRowsError("Its usable samples are too few, or too scattered, to fit.")
        # Closed up, a short gap would put a jump into a steep residual, so it is filled in along a straight line.
        missing = np.setdiff1d(np.arange(scored[0], scored[-1]), scored, assume_unique=True)
        after = np.searchsorted(scored, missing)
        ends = np.array([scored[after - 1], scored[after]])
        is_short = (ends[1] - ends[0] <= FILLED_ROWS + 1) & (rows.first[ends[0]] == rows.first[ends[1]])
        self.filled, self.ends = missing[is_short], ends[:, is_short]
        self.pieces = _pieces(np.union1d(scored, self.filled), rows.first)
        sizes = [len(piece) - 1 for piece in self.pieces]
        frequency = np.concatenate([np.pi * np.arange(1, size + 1) / (size + 1) for size in sizes])
        _, self.band = np.unique(np.floor(np.log(frequency) / np.log(BAND_RATIO)), return_inverse=True)
        self.counts = np.bincount(self.band)
        self.frequency = np.bincount(self.band, frequency) / self.counts
        self.shapes = np.ones((len(self.counts), 1)) if white else _shapes(self.frequency)
        self.floor = (FLOOR * rows.spread(rows.outlet)) ** 2 + 1e-200
        self.first_row = np.repeat([rows.first[piece[0]] for piece in self.pieces], sizes)  # of each one's stretch

    def __len__(self) -> int:
        return len(self.band)

    def transform(self, columns: Floats) -> Floats:
        """The coefficients of each of `columns` ([column, row]), less those of the pieces' levels."""
        if self.filled.size:
            columns, (before, after) = columns.copy(), self.ends
            share = (self.filled - before) / (after - before)
            columns[:, self.filled] = (1 - share) * columns[:, before] + share * columns[:, after]
        return np.hstack([dct(columns[:, piece], norm="ortho", overwrite_x=True)[:, 1:] for piece in self.pieces])

    def restore(self, coefficients: Floats, length: int) -> Floats:
        """The rows that have these coefficients: 0 where they are unscored, and on average over each piece."""
        values = np.zeros(length)
        edges = np.cumsum([len(piece) - 1 for piece in self.pieces])
        for piece, own in zip(self.pieces, np.split(coefficients, edges[:-1]), strict=True):
            values[piece] = idct(np.append(0.0, own), norm="ortho")
        return values

    def weights(self, variance: Floats) -> Floats:
        """What makes each coefficient's noise 1."""
        return np.asarray((1 / np.sqrt(variance))[self.band])

    def fit(self, squares: Floats, start: Noise | None = None) -> Noise:
        """The likeliest noise for coefficients with these squares."""
        power = np.bincount(self.band, squares) / self.counts + self.floor
        mixture = np.eye(self.shapes.shape[1])[0] * np.average(power, weights=self.counts)
        noise = self._noise(mixture, power)
        if start is not None and len(start.mixture) == len(mixture):
            noise = min(noise, self._noise(start.mixture, power), key=lambda one: one.cost)
        for _ in range(40):
            better = self._improved(noise, power)
            if noise.cost - better.cost < 0.01:
                return better
            noise = better
        return noise

    def _noise(self, mixture: Floats, power: Floats) -> Noise:
        variance = self.shapes @ mixture + 1e-3 * self.floor
        return Noise(mixture, variance, float(self.counts @ (np.log(variance) + power / variance)))

    def _improved(self, noise: Noise, power: Floats) -> Noise:
        """One step of Fisher scoring, in which no shape's share may turn negative."""
        weight = np.sqrt(self.counts) / noise.variance
        design = self.shapes * weight[:, None]
        size = design.max(axis=0)
        wanted = nnls(design / size, power * weight, maxiter=1000)[0] / size
        for share in (1.0, 0.5, 0.25, 0.1):
            trial = self._noise(noise.mixture + share * (wanted - noise.mixture), power)
            if trial.cost < noise.cost:
                return trial
        return noise

    def confounding(self, noise: Noise, columns: Floats, residual: Floats) -> Floats:
        """The curvature that whitened `columns` lose because a change of the noise can stand in for them.

        It is slight in open loop. Under a controller with no dither it is nearly all that they have.
        """
        relative = self.shapes * noise.mixture / noise.variance[:, None]
        relative = relative[:, relative.max(axis=0) > 0.02]
        own = (relative.T * self.counts) @ relative / 2
        shared = np.array([np.bincount(self.band, column * residual) for column in columns]) @ relative
        return np.asarray(shared @ np.linalg.solve(own + 0.1 * np.eye(len(own)), shared.T))


def _pieces(scored: Ints, first: Ints) -> list[Ints]:
    breaks = (np.diff(scored) > BRIDGED_ROWS + 1) | (np.diff(first[scored]) != 0)
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(scored)]
    pieces = [scored[start : start + _quick_length(stop - start)] for start, stop in pairwise(edges)]
    return [piece for piece in pieces if len(piece) > 1]


def _quick_length(length: int) -> int:
    while length > TRIMMED_FROM and next_fast_len(length) != length:
        length -= 1
    return length


def _shapes(frequency: Floats) -> Floats:
    """White noise first, and then noise through one lag and through two, for a ladder of corner frequencies."""
    corners = np.pi / CORNER_RATIO ** np.arange(1, np.log(3 * np.pi / frequency[0]) / np.log(CORNER_RATIO) + 1)
    one_lag = 1 / (1 + (2 * np.sin(frequency / 2)[:, None] / corners) ** 2)
    return np.hstack([np.ones((len(frequency), 1)), one_lag, one_lag**2])
