"""A sticking valve, from the command and the reading alone. Either of two signs names it.

1. A linear model predicts the outlet from its own past and the command's. If the valve sticks, the position that a
   sticking stem would have taken predicts it better:

       the stem stays until |command - stem| > (band + jump) / 2, then lands (band - jump) / 2 short of the command.

   The band and the jump are searched, at several time scales. An oscillating tune is linear, so it gains nothing.
2. A log with only a slip or two is too short for that. There the outlet stands still while the command ramps up,
   jumps, and stands still again while the command ramps down.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from drumloop.analysis.regression import block_means, held_out_errors, ridge_solve
from drumloop.arrays import Flags, Floats, runs
from drumloop.engine import kernel

LAGS = 10  # blocks of the past that a prediction uses
FEWEST_ROWS = 150
PIECE, MOST_PIECES = 400, 10  # at each scale, that many pieces of that many blocks are spread over the log
# The jump as a share of the band, and the stem's manner. Where it starts is not logged. So one that "slides" follows
# the command after a slip until that turns, which soon forgets the start. One that "hunts" starts on the lower of two
# positions that straddle the command's range.
MANNERS = (
    (0.0, "stops"),
    (0.3, "stops"),
    (0.6, "stops"),
    (1.0, "stops"),
    (0.6, "slides"),
    (1.0, "slides"),
    (1.0, "hunts"),
)
PARTS = 12  # each is predicted by a model of the others
LEAST_GAIN = 0.05  # of the linear model's squared error
LEAST_SURE_GAIN = 0.02  # what is left of it after 2.5 standard errors, over the parts
# A historian's deadband on the reading looks like slight stiction, so slight stiction is not named.
LEAST_EFFECT = 0.15  # of the reading's resolution
LEAST_BAND = 0.25  # of the command's spread
MOST_BAND = 6.0  # a stem with a wider band would hardly ever move

STILL, SLIP = 4, 2  # blocks on either side of a slip, and in it
LEAST_COVER = 0.2  # of the log, by slips and the spells around them


class _Valve(NamedTuple):
    band: float
    jump: float
    manner: str


class _Evidence(NamedTuple):
    weight: float
    band: float


def find_stiction(
    valve: Floats, outlet: Floats, setpoint: Floats | None, dt: float, disturbances: Sequence[Floats] = ()
) -> float | None:
    """The band in which the valve sticks, in the command's units, or None if the log shows no stiction.

    Rows with NaN are left out: mark stops that way. Every time scale from `dt` up is tried, so `dt` changes nothing.
    Measured `disturbances` that move the outlet make the test keener.
    """
    known = np.all([np.isfinite(one) for one in (valve, outlet, setpoint, *disturbances) if one is not None], axis=0)
    steps = np.abs(np.diff(outlet[known]))
    if not steps.any() or np.ptp(valve[known]) == 0:
        return None
    resolution = float(np.quantile(steps[steps > 0], 0.02))
    spans, size, found = runs(known), 1, []
    while pieces := _pieces(spans, size):
        if evidence := _Scale(valve, outlet, setpoint, disturbances, pieces, size).evidence(resolution):
            found.append(evidence)
        size *= 3
    return max(found).band if found else _band_of_slips(valve, outlet, setpoint, spans, resolution)


def stem_position(valve: Floats, fresh: Flags, band: float, jump: float) -> Floats:
    """Where a sticking stem would be. It starts on the command in each `fresh` row."""
    stems = np.empty(len(valve))
    _follow(np.ascontiguousarray(valve[:, None]), np.where(fresh, valve, np.nan), band, jump, False, stems)
    return stems


def _pieces(spans: list[slice], size: int) -> list[slice]:
    pieces = []
    for span in spans:
        for start in range(span.start, span.stop, PIECE * size):
            blocks = min(PIECE, (span.stop - start) // size)
            if blocks >= 2 * LAGS:
                pieces.append(slice(start, start + blocks * size))
    rows = sum((piece.stop - piece.start) // size - LAGS for piece in pieces)
    if rows < FEWEST_ROWS:
        return []
    return pieces[:: int(np.ceil(rows / (PIECE * MOST_PIECES)))]


@kernel
def _follow(commands: Floats, starts: Floats, band: float, jump: float, slides: bool, stems: Floats) -> None:
    """Fill `stems` with the stem's mean over each block. `commands` has a row per block.

    `starts` has the stem's position at each block that follows a gap, and NaN elsewhere.
    """
    stem, direction = 0.0, 0.0
    for row in range(len(commands)):
        if np.isfinite(starts[row]):
            stem, direction = starts[row], 0.0
        total = 0.0
        for command in commands[row]:
            pull = command - stem
            sliding = slides and pull * direction > (band - jump) / 2
            if sliding or abs(pull) > (band + jump) / 2:
                direction = 1.0 if pull > 0 else -1.0
                stem = command - direction * (band - jump) / 2
            total += stem
        stems[row] = total / commands.shape[1]


class _Scale:
    """The linear model of some pieces of the log, on means of `size` samples, and what a sticking stem adds to it."""

    def __init__(
        self,
        valve: Floats,
        outlet: Floats,
        setpoint: Floats | None,
        disturbances: Sequence[Floats],
        pieces: list[slice],
        size: int,
    ) -> None:
        samples = np.r_[tuple(pieces)]
        blocks = np.array([(piece.stop - piece.start) // size for piece in pieces])
        self.rows = np.flatnonzero(np.concatenate([np.arange(count) for count in blocks]) >= LAGS)
        self.earlier = self.rows[:, None] - np.arange(1, LAGS + 1)
        self.counts = blocks - LAGS
        self.commands = valve[samples].astype(np.float64).reshape(-1, size)

        command, reading = self.commands.mean(axis=1), block_means(outlet[samples], size)
        fresh = np.flatnonzero(np.diff(samples[::size], prepend=-np.inf) > size)
        self.firsts, self.middles = np.full((2, len(command)), np.nan)
        self.firsts[fresh] = self.commands[fresh, 0]
        self.middles[fresh] = [np.quantile(part, [0.05, 0.95]).mean() for part in np.split(command, fresh[1:])]
        self.spread = float(self._past(command).std()) or np.inf
        curved = ((self.commands - command.mean()) ** 2).mean(axis=1)  # a valve's curve is no fault
        columns = [self._past(reading), self._past(command), self._past(curved)]
        if size > 1:  # a stem is a little late, which must not pass for knowing when in a block the command moved
            columns.append(self._past(self.commands @ np.linspace(-1, 1, size) / size))
        columns += [self._past(block_means(one[samples], size)) for one in disturbances]
        if setpoint is not None and np.ptp(setpoint[samples]) > 0:
            columns.append(self._past(block_means(setpoint[samples], size))[:, :2])
        self.linear = np.hstack(columns)
        self.target = self._centred(reading[self.rows, None])[:, 0]
        self.inverse = ridge_solve(self.linear.T @ self.linear, np.eye(self.linear.shape[1]))
        self.unexplained = self.target - self.linear @ (self.inverse @ (self.linear.T @ self.target))

    def evidence(self, resolution: float) -> _Evidence | None:
        best = max((self._fitted(*manner) for manner in MANNERS), key=self._explained)
        without = held_out_errors(self.linear, self.target, PARTS)
        with_stem = held_out_errors(np.hstack([self.linear, self._stem(best)]), self.target, PARTS)
        floor = 1e-6 * np.mean(self.target**2) + 1e-300  # a part of a noiseless log may have no error at all
        gains = np.log((without + floor) / (with_stem + floor))
        doubt = 2.5 * gains.std(ddof=1) / np.sqrt(PARTS)
        certain = gains.mean() > max(LEAST_GAIN, LEAST_SURE_GAIN + doubt)
        effect = np.median(without - with_stem) * PARTS / len(self.rows)
        if certain and effect > (LEAST_EFFECT * resolution) ** 2 and LEAST_BAND < best.band / self.spread < MOST_BAND:
            return _Evidence(float(len(self.rows) * gains.mean()), float(best.band))
        return None

    def _fitted(self, jump: float, manner: str) -> _Valve:
        """The best band on ever finer grids. A stem that jumps far is timed right only by a band that is close."""
        best = _Valve(float(np.ptp(self.commands)), jump, manner)
        for low, high, count in ((0.02, 1, 18), (0.82, 1.22, 8), (0.96, 1.04, 7)):
            bands = best.band * np.geomspace(low, high, count)
            best = max((best._replace(band=band) for band in bands), key=self._explained)
        return best

    def _explained(self, valve: _Valve) -> float:
        """The squared error that the stem takes off the linear model's."""
        stem = self._stem(valve)
        cross, moments = self.linear.T @ stem, stem.T @ self.unexplained
        own = (1 + 1e-6) * stem.T @ stem - cross.T @ self.inverse @ cross
        return float(moments @ ridge_solve(own, moments))

    def _stem(self, valve: _Valve) -> Floats:
        stems = np.empty(len(self.commands))
        starts = self.middles - valve.band / 2 if valve.manner == "hunts" else self.firsts
        _follow(self.commands, starts, valve.band, valve.jump * valve.band, valve.manner == "slides", stems)
        return self._past(stems)

    def _past(self, values: Floats) -> Floats:
        return self._centred(values[self.earlier])

    def _centred(self, columns: Floats) -> Floats:
        """Each piece has its own operating point."""
        means = np.add.reduceat(columns, np.cumsum(self.counts) - self.counts) / self.counts[:, None]
        return np.asarray(columns - np.repeat(means, self.counts, axis=0))


def _band_of_slips(
    valve: Floats, outlet: Floats, setpoint: Floats | None, spans: list[slice], resolution: float
) -> float | None:
    """The command's usual swing around a slip, if slips fill enough of the log."""
    covered = np.zeros(len(valve), dtype=bool)
    swings, width = [], 2 * STILL + SLIP
    for span in spans:
        longest = (span.stop - span.start) // width
        if longest < 3:
            continue
        for size in np.unique(np.geomspace(3, longest, 16).astype(int)).tolist():
            for block in _slips(block_means(valve[span], size), block_means(outlet[span], size), resolution):
                rows = slice(span.start + block * size, span.start + (block + width) * size)
                if setpoint is None or not _follows(outlet[rows], setpoint[rows], size):
                    covered[rows] = True
                    swings.append(np.ptp(valve[rows]))
    enough = covered.sum() > LEAST_COVER * sum(span.stop - span.start for span in spans)
    return float(np.median(swings)) if enough else None


def _follows(outlet: Floats, setpoint: Floats, size: int) -> bool:
    """Whether the outlet rests on its setpoint on both sides of a jump, so that only the load made the ramps."""
    errors = block_means(outlet - setpoint, size)
    largest = max(abs(errors[:STILL].mean()), abs(errors[-STILL:].mean()))
    return bool(largest < 0.1 * np.ptp(block_means(outlet, size)))


def _slips(command: Floats, reading: Floats, resolution: float) -> list[int]:
    """The first block of each window in which the command is a tent and the reading a step."""
    commands, readings = (sliding_window_view(values, 2 * STILL + SLIP) for values in (command, reading))
    before, after = slice(None, STILL), slice(-STILL, None)
    jump = np.abs(readings[:, after].mean(axis=1) - readings[:, before].mean(axis=1))
    rise, fall = np.diff(commands[:, before]), np.diff(commands[:, after])
    found = (rise[:, 0] * fall[:, 0] < 0) & (jump > 3 * resolution)
    across = readings[:, STILL - 1 : STILL + SLIP + 1]
    found &= np.abs(across[:, 2:] - across[:, :-2]).max(axis=1) > 0.75 * jump  # a sine's flank is slower
    for side, moves in ((before, rise), (after, fall)):
        found &= np.ptp(moves, axis=1) < 1.5 * np.abs(moves.mean(axis=1))  # a ramp, not a step
        # If the command's whole range can undo the jump, a free valve's ramp would have undone its share of it.
        found &= np.ptp(readings[:, side], axis=1) * np.ptp(command) < 0.5 * jump * np.ptp(commands[:, side], axis=1)
    return [int(block) for block in np.flatnonzero(found)]
