"""One brand's paths from a user's log, fitted in the way that its loop, open or closed, calls for."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from drumloop.arrays import Flags
from drumloop.errors import InputError
from drumloop.identification.dataset import SEARCHED_PERIODS, WARM_UP, Dataset, samples_per_period
from drumloop.identification.excitation import FEW_MOVES, count_moves, feedback_evidence
from drumloop.identification.paths import Past, PathFit, fit_first_order, fit_paths
from drumloop.identification.rows import Rows
from drumloop.models.path import MODELS, Model, ProcessPath

FEWEST_ROWS = 20
SHOWN_REST = 5  # rows before the first move, from which on the start can be checked
SCOUTED_ROWS = 4000
SURE = 0.05  # a gain's standard error, as a share of it
FINE_ROWS = 20_000  # a longer log is fitted on means
SHORTEST_DELAY = 2.0  # periods; one below this is fitted again on a finer period
TRAINED_SHARE = 0.7
_LOOPS = {"auto": None, "open": False, "closed": True}


@dataclass(frozen=True, eq=False)
class BrandFit:
    dataset: Dataset
    brand: str
    closed_loop: bool
    samples: int  # per row
    longest_delay: float
    whole: PathFit

    @property
    def path(self) -> ProcessPath:
        return self.whole.paths[0]

    @property
    def rows(self) -> Rows:
        return self.whole.rows

    @property
    def rmse(self) -> float:
        return self.rows.rms(self.whole.residual)

    @cached_property
    def held_out(self) -> Flags:
        """The last 30% of the rows from the valve's first move on."""
        rows = self.rows
        since_first_move = np.cumsum((rows.weight > 0) & (np.cumsum(rows.inputs[0] != rows.inputs[0, 0]) > 0))
        return np.asarray((since_first_move > TRAINED_SHARE * since_first_move[-1]) & (rows.weight > 0))

    @cached_property
    def held_out_errors(self) -> tuple[float, float]:
        """The free-run error there of a fit to the earlier rows, and that of holding the last value before them."""
        rows, later = self.rows, self.rows.weighted(self.held_out)
        fit = self.whole.refitted(~self.held_out)
        return later.rms(fit.residual), later.rms(rows.outlet - rows.outlet[np.flatnonzero(fit.rows.weight)[-1]])

    def rows_at(self, samples: int) -> Rows:
        """For a model that runs from rest, on means of `samples`. An open loop's past is put in as it was estimated."""
        if self.closed_loop:
            rows = self.dataset.all_rows(self.brand, samples)
            return _if_enough(rows.after(_warm_up(rows)), rows)
        shapes, amounts = self.whole.solution.start_effect()
        mean, valve_moved = self.rows.stretch_means, shapes[1] * self.path.gain
        moved = mean((shapes * amounts).sum(axis=0) * valve_moved) / (mean(valve_moved**2) + 1e-300)
        rows = self.dataset.all_rows(self.brand, samples, lead_in=True)
        rows.inputs[0, rows.age == 0] += moved[self.rows.age == 0]
        return rows


def loop_kind(loop: str) -> bool | None:
    if loop.casefold() not in _LOOPS:
        raise InputError(f"--loop is {loop!r}. Choose from: {', '.join(_LOOPS)}.")
    return _LOOPS[loop.casefold()]


def model_kind(model: str) -> Model | None:
    kinds: dict[str, Model | None] = {"auto": None} | {kind: kind for kind in MODELS}
    if model.casefold() not in kinds:
        raise InputError(f"--model is {model!r}. Choose from: {', '.join(kinds)}.")
    return kinds[model.casefold()]


def why_unfit(dataset: Dataset, brand: str) -> str | None:
    """What keeps a brand from being fitted at all."""
    stretches = dataset.of_brand(brand)
    known = sum(len(one.outlet) if one.known is None else int(one.known.sum()) for one in stretches)
    if known < FEWEST_ROWS * len(dataset.inputs):
        return f"It is too short: {known} usable samples, where {FEWEST_ROWS * len(dataset.inputs)} are the least."
    if not any(np.ptp(one.inputs[0, :-2]) or one.before not in (None, one.inputs[0, 0]) for one in stretches):
        return (
            f"The input stays at {stretches[0].inputs[0, 0]:g}. If it was stepped there before the first row, "
            "give its earlier value with --input-before."
        )
    return None if any(np.ptp(one.outlet) for one in stretches) else "The output never changes."


def fit_brand(dataset: Dataset, brand: str, closed_loop: bool | None = None, model: Model | None = None) -> BrandFit:
    """The kind of loop and the structure follow from the data unless they are given."""
    fine = max(dataset.length(brand) // FINE_ROWS, 1)
    alone = len(dataset.inputs) == 1
    natural = cache(lambda: _natural_samples(dataset, brand))
    if closed_loop is None:
        # A closed loop's fit is right in either kind of loop, so it is also the one for a log in doubt.
        is_step_test = _is_stepped(dataset.all_rows(brand, fine))
        closed_loop = not (is_step_test or (alone and _is_open(dataset, brand, natural())))
    if closed_loop:
        longest = min(SEARCHED_PERIODS * natural(), dataset.length(brand) / 4) * dataset.sample_time
        fit = _fit_closed_loop(dataset, brand, natural(), longest, model)
        while fit.samples > fine and fit.path.delay < SHORTEST_DELAY * fit.rows.period:
            fit = _fit_closed_loop(dataset, brand, max(fit.samples // 3, fine), longest, model)
        return fit
    samples = min(fine, natural()) if fine > 1 else 1
    rows = dataset.all_rows(brand, samples, lead_in=True)
    # Far back, a slow disturbance matches something by chance.
    reach = 5000 * rows.period if alone else SEARCHED_PERIODS * natural() * dataset.sample_time
    longest = min(rows.age.max() / 2 * rows.period, reach)
    whole = fit_paths(rows, longest, False, _past(dataset, brand, rows), model)
    return BrandFit(dataset, brand, False, samples, longest, whole)


def _fit_closed_loop(dataset: Dataset, brand: str, samples: int, longest: float, model: Model | None) -> BrandFit:
    rows = _closed_loop_rows(dataset, brand, samples)
    given = _past(dataset, brand, rows).given
    whole = fit_paths(rows, longest, True, Past(~given, np.zeros_like(given), given), model)
    return BrandFit(dataset, brand, True, samples, longest, whole)


def _is_stepped(rows: Rows) -> bool:
    moving = int(np.count_nonzero(np.diff(rows.inputs[0])))
    return count_moves(rows) < FEW_MOVES and moving < 0.1 * len(rows)


def _closed_loop_rows(dataset: Dataset, brand: str, samples: int) -> Rows:
    # A quick controller answers the noise within a period. Fitted to that, the plant would be the controller's inverse.
    rows = replace(dataset.all_rows(brand, samples, lead_in=True), least_lag=int(samples > 1))
    # A valve that stands still at first, as in a heat-up at full power, has a past that one value describes.
    is_still = len(rows.inputs) == 1 and np.count_nonzero(np.diff(rows.inputs[0, : WARM_UP // 2])) <= 1
    return rows if is_still and not rows.first.any() else _if_enough(rows.weighted(rows.age >= _warm_up(rows)), rows)


def _warm_up(rows: Rows) -> float:
    return min(WARM_UP, float(np.median(rows.age)))


def _if_enough(settled: Rows, rows: Rows) -> Rows:
    """A log in short pieces gives up its warm-up rather than all of its rows."""
    return settled if settled.weight.sum() > rows.weight.sum() / 10 else rows


def _natural_samples(dataset: Dataset, brand: str) -> int:
    """Samples to a period. A slow plant is lost in the noise of a fine view, so one in doubt gets a coarser one."""
    doubt, samples = _scout(dataset, brand, SCOUTED_ROWS)
    return min((doubt, samples), _scout(dataset, brand, SCOUTED_ROWS // 8))[1] if doubt > SURE else samples


def _scout(dataset: Dataset, brand: str, view: int) -> tuple[float, int]:
    """The gain's relative error and the samples to a period, from fits that close in from `view` rows in all."""
    coarsest = max(max(len(one.outlet) for one in dataset.of_brand(brand)) // (5 * FEWEST_ROWS), 1)
    samples = min(max(dataset.length(brand) // view, 1), coarsest)
    while True:
        rows = _closed_loop_rows(dataset, brand, samples).liveliest(SCOUTED_ROWS)
        longest = min(4 * SEARCHED_PERIODS, len(rows) / 6) * rows.period
        fit = fit_first_order(rows, longest, np.ones(len(rows), dtype=bool))
        path = fit.paths[0]
        wanted = samples_per_period(path, dataset.sample_time)
        if 3 * wanted > samples:
            return fit.solution.errors()[0] / max(abs(path.gain), 1e-300), min(wanted, coarsest)
        samples = max(wanted, samples // 6)


def _is_open(dataset: Dataset, brand: str, samples: int) -> bool:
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
    return missed < (0.7 if is_held else 0.4) and not any(
        sigmas > certain or (sigmas > 4 and share > telling) for sigmas, share in evidence
    )


def _past(dataset: Dataset, brand: str, rows: Rows) -> Past:
    """A stretch's past is estimated, except where the user gave it or a step test may need it to have been rest."""
    first, in_first = dataset.of_brand(brand)[0], rows.first == 0
    valve, given = first.inputs[0], in_first & (first.before is not None)
    waited = int(np.argmax(valve != valve[0]))
    if waited >= SHOWN_REST:
        return Past(~in_first, in_first & ~given, given)
    keeps_moving = np.ptp(valve[len(valve) // 2 :]) > 0.3 * np.ptp(valve)
    return Past(~in_first | (keeps_moving & ~given), np.zeros_like(given), given)
