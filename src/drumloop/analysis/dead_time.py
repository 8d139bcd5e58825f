"""The dead time, where a routine log shows it.

For each delay and lag on a grid this is fitted, and the best is kept:

    outlet = gain * the response to the valve + the disturbances' past + autoregressive noise

Under feedback the valve mostly echoes the outlet, and the noise model can stand in for the valve's path. So a delay
is believed only if it stands out, and a richer noise model finds the same. Setpoint and manual moves make it so.
"""

from collections.abc import Sequence

import numpy as np
from scipy.signal import lfilter

from drumloop.analysis.regression import block_means, evenly, history, lagged, ridge_solve
from drumloop.arrays import Floats, Ints

BLOCKS_PER_MEMORY = 15
DELAYS = 40  # blocks
TIME_CONSTANTS = (0.3, 1, 2, 3, 4.5, 7, 10, 15, 25, 50, 150, 3000)  # blocks; the last stands for a level
ORDERS = (6, 12)  # of the noise
FEWEST_ROWS, MOST_ROWS = 200, 20_000
CLEAR = 8.0  # twice the log-likelihood by which the delay must beat those far from it
NEAR = 1.4  # a factor


def find_dead_time(valve: Floats, outlet: Floats, disturbances: Sequence[Floats], memory: int) -> float | None:
    """In samples, or None if the log cannot tell. `memory` is the error's. Rows with no outlet are left out."""
    # An echo fits best with next to no delay, so that answer is believed only of a quick loop.
    fewest = 1 if memory < BLOCKS_PER_MEMORY else 2
    coarse = max(memory // BLOCKS_PER_MEMORY, 1)
    for size in dict.fromkeys((coarse, max(coarse // 6, 1))):
        blocks = _in_blocks(valve, outlet, disturbances, size)
        if blocks is None:
            break
        if blocks >= fewest:
            return blocks * size + (size - 1) / 2
    return None


def _in_blocks(valve: Floats, outlet: Floats, disturbances: Sequence[Floats], size: int) -> int | None:
    command, reading = block_means(valve, size), block_means(outlet, size)
    known = np.isfinite(command)
    rows = evenly(np.flatnonzero(np.isfinite(reading) & known), MOST_ROWS)
    own = lagged(reading, rows, np.arange(max(ORDERS) + 1))
    pasts = [history(block_means(one, size), rows, DELAYS) for one in disturbances]
    others = np.hstack([np.ones((len(rows), 1)), *pasts])
    kept = np.isfinite(own.sum(axis=1) + others.sum(axis=1)) & (rows > DELAYS + max(ORDERS))
    if kept.sum() < FEWEST_ROWS or np.ptp(command[known]) == 0 or np.ptp(own[kept]) == 0:
        return None
    command = np.interp(np.arange(len(command)), np.flatnonzero(known), command[known])
    grams = [_gram(command, lag, rows[kept], own[kept], others[kept]) for lag in TIME_CONSTANTS]
    costs = np.array([np.min([_costs(gram, order) for gram in grams], axis=0) for order in ORDERS])
    losses = kept.sum() * np.log(costs / costs.min(axis=1, keepdims=True))
    best = int(losses.sum(axis=0).argmin())
    delays = np.arange(DELAYS)
    far = (delays < best / NEAR - 1) | (delays > best * NEAR + 1)
    if best == DELAYS - 1 or losses[:, far].min() < CLEAR:
        return None
    return best


def _gram(command: Floats, lag: float, rows: Ints, own: Floats, others: Floats) -> Floats:
    """Of the outlet's past and the response's, less what the other columns explain."""
    pole = np.exp(-1 / lag)
    response = lfilter([1 - pole], [1, -pole], command - command[0])
    columns = np.hstack([own, lagged(response, rows, 1 + np.arange(DELAYS + max(ORDERS)))])
    columns -= columns.mean(axis=0)
    cross = others.T @ columns
    return np.asarray(columns.T @ columns - cross.T @ ridge_solve(others.T @ others, cross))


def _costs(gram: Floats, order: int) -> Floats:
    """The least squared error at each delay. The noise's filter and the gain are solved for in turn."""
    own = slice(order + 1)
    at = max(ORDERS) + 1 + np.arange(DELAYS)[:, None] + np.arange(order + 1)
    outlets, mixed, responses = gram[own, own], gram[at, own], gram[at[:, :, None], at[:, None, :]]
    # A log without noise would make these singular.
    outlets, responses = (one + 1e-8 * one.max() * np.eye(order + 1) for one in (outlets, responses))
    gain = np.zeros((DELAYS, 1, 1))
    for _ in range(8):
        noise = outlets - gain * (mixed + mixed.swapaxes(1, 2)) + gain**2 * responses
        whiten = np.linalg.inv(noise)[:, :, :1]
        across = whiten.swapaxes(1, 2)
        gain = (across @ mixed @ whiten) / np.maximum(across @ responses @ whiten, 1e-300)
    return np.asarray(1 / np.abs(whiten[:, 0, 0]))
