"""One brand's paths from a user's log, fitted in the way that its loop, open or closed, calls for."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from drumloop.arrays import Flags
from drumloop.errors import InputError
from drumloop.identification.dataset import SEARCHED_PERIODS, Dataset
from drumloop.identification.path_fit import PathFit
from drumloop.identification.paths import Past, fit_paths
from drumloop.identification.rows import Rows
from drumloop.identification.scouting import (
    FEWEST_ROWS,
    closed_loop_rows,
    if_enough,
    is_open,
    is_stepped,
    natural_samples,
    warm_up,
)
from drumloop.models.path import MODELS, Model, ProcessPath

SHOWN_REST = 5  # rows before the first move, from which on the start can be checked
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
            return if_enough(rows.after(warm_up(rows)), rows)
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
    natural = cache(lambda: natural_samples(dataset, brand))
    if closed_loop is None:
        # A closed loop's fit is right in either kind of loop, so it is also the one for a log in doubt.
        is_step_test = is_stepped(dataset.all_rows(brand, fine))
        closed_loop = not (is_step_test or (alone and is_open(dataset, brand, natural())))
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
    rows = closed_loop_rows(dataset, brand, samples)
    given = _past(dataset, brand, rows).given
    whole = fit_paths(rows, longest, True, Past(~given, np.zeros_like(given), given), model)
    return BrandFit(dataset, brand, True, samples, longest, whole)


def _past(dataset: Dataset, brand: str, rows: Rows) -> Past:
    """A stretch's past is estimated, except where the user gave it or a step test may need it to have been rest."""
    first, in_first = dataset.of_brand(brand)[0], rows.first == 0
    valve, given = first.inputs[0], in_first & (first.before is not None)
    waited = int(np.argmax(valve != valve[0]))
    if waited >= SHOWN_REST:
        return Past(~in_first, in_first & ~given, given)
    keeps_moving = np.ptp(valve[len(valve) // 2 :]) > 0.3 * np.ptp(valve)
    return Past(~in_first | (keeps_moving & ~given), np.zeros_like(given), given)
