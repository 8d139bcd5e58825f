"""Quick first looks at a log: the period that suits its plant, and whether a controller was running."""

from dataclasses import replace

import numpy as np

from drumloop.identification.dataset import SEARCHED_PERIODS, WARM_UP, Dataset, samples_per_period
from drumloop.identification.excitation import FEW_MOVES, count_moves, feedback_evidence
from drumloop.identification.paths import fit_first_order
from drumloop.identification.rows import Rows

FEWEST_ROWS = 20
SCOUTED_ROWS = 4000
SURE = 0.05  # a gain's standard error, as a share of it


def is_stepped(rows: Rows) -> bool:
    moving = int(np.count_nonzero(np.diff(rows.inputs[0])))
    return count_moves(rows) < FEW_MOVES and moving < 0.1 * len(rows)


def closed_loop_rows(dataset: Dataset, brand: str, samples: int) -> Rows:
    # A quick controller answers the noise within a period. Fitted to that, the plant would be the controller's inverse.
    rows = replace(dataset.all_rows(brand, samples, lead_in=True), least_lag=int(samples > 1))
    # A valve that stands still at first, as in a heat-up at full power, has a past that one value describes.
    is_still = len(rows.inputs) == 1 and np.count_nonzero(np.diff(rows.inputs[0, : WARM_UP // 2])) <= 1
    return rows if is_still and not rows.first.any() else if_enough(rows.weighted(rows.age >= warm_up(rows)), rows)


def warm_up(rows: Rows) -> float:
    return min(WARM_UP, float(np.median(rows.age)))


def if_enough(settled: Rows, rows: Rows) -> Rows:
    """A log in short pieces gives up its warm-up rather than all of its rows."""
    return settled if settled.weight.sum() > rows.weight.sum() / 10 else rows


def natural_samples(dataset: Dataset, brand: str) -> int:
    """Samples to a period. A slow plant is lost in the noise of a fine view, so one in doubt gets a coarser one."""
    doubt, samples = _scout(dataset, brand, SCOUTED_ROWS)
    return min((doubt, samples), _scout(dataset, brand, SCOUTED_ROWS // 8))[1] if doubt > SURE else samples


def _scout(dataset: Dataset, brand: str, view: int) -> tuple[float, int]:
    """The gain's relative error and the samples to a period, from fits that close in from `view` rows in all."""
    coarsest = max(max(len(one.outlet) for one in dataset.of_brand(brand)) // (5 * FEWEST_ROWS), 1)
    samples = min(max(dataset.length(brand) // view, 1), coarsest)
    while True:
        rows = closed_loop_rows(dataset, brand, samples).liveliest(SCOUTED_ROWS)
        longest = min(4 * SEARCHED_PERIODS, len(rows) / 6) * rows.period
        fit = fit_first_order(rows, longest, np.ones(len(rows), dtype=bool))
        path = fit.paths[0]
        wanted = samples_per_period(path, dataset.sample_time)
        if 3 * wanted > samples:
            return fit.solution.errors()[0] / max(abs(path.gain), 1e-300), min(wanted, coarsest)
        samples = max(wanted, samples // 6)


def is_open(dataset: Dataset, brand: str, samples: int) -> bool:
    """Whether the valve explains most of the outlet, and takes no notice of the rest."""
    rows = dataset.all_rows(brand, samples, lead_in=True).liveliest(2 * SCOUTED_ROWS)
    longest = min(SEARCHED_PERIODS, len(rows) / 4) * rows.period
    # A long search can lock on to a periodic test signal half a cycle late, with the wrong sign.
    unknown = np.ones(len(rows), dtype=bool)
    fits = (fit_first_order(rows, reach, unknown, white=True) for reach in (longest, longest / 4))
    fit = min(fits, key=lambda one: rows.rms(one.residual))
    missed = rows.rms(fit.residual) / max(rows.spread(rows.outlet), 1e-300)
    # A periodic test signal is partly foretold by anything periodic, such as the little that a close fit misses.
    # Otherwise even a small share tells if it is beyond doubt: feedback that a dither swamps still biases the fit.
    telling, certain = (0.7, np.inf) if missed < 0.15 else (0.05, 8)
    evidence = (feedback_evidence(rows, fit.residual, block) for block in (1, 3, 9))
    # Feedback moves a valve at every sample. One that is held may also drive a process that is far from linear.
    is_held = np.mean(np.diff(rows.inputs[0]) == 0) > 0.4
    answers = any(sigmas > certain or (sigmas > 4 and share > telling) for sigmas, share in evidence)
    return missed < (0.7 if is_held else 0.4) and not answers
