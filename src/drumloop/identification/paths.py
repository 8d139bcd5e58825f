"""The steps by which a path per input is fitted to a log's rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Flags
from drumloop.identification import first_order
from drumloop.identification.first_order import first_order_problem, searched
from drumloop.identification.path_fit import PathFit
from drumloop.identification.path_problem import DELAY, Solution
from drumloop.identification.residuals import examine
from drumloop.identification.rows import Rows
from drumloop.identification.spectrum import Spectrum
from drumloop.identification.structure import (
    LAG_PRICE,
    Candidate,
    best_of,
    candidates_from,
    in_order,
    integrators_from,
    is_lag_dominant,
    is_sure,
    outlasts_log,
    shows_no_levelling,
)
from drumloop.logs.filters import noise_level
from drumloop.models.path import Model

CLOSE_FIT = 0.1  # of the outlet's spread
CLOSER, ABOVE_NOISE = 1.03, 2.5  # multiples of a plain fit's error, and of the probe's noise
LONG_STRETCH = 2000  # rows
SEARCHED_ROWS = 20_000  # a longer log is refined from a search of this many


class Past(NamedTuple):
    """What is known of the time before each row's stretch. One with no flag is taken to have begun at rest."""

    unknown: Flags
    doubtful: Flags  # at rest, unless the data object
    given: Flags  # the user has said where the valve rested


def fit_first_order(rows: Rows, longest_delay: float, unknown_start: Flags, white: bool = False) -> PathFit:
    """The first-order paths that predict best, with nothing else tried."""
    solution = _first_order(rows, longest_delay, unknown_start, white)
    return PathFit(solution, (Candidate(solution, 0.0),))


def fit_paths(rows: Rows, longest_delay: float, closed_loop: bool, past: Past, model: Model | None = None) -> PathFit:
    """The simplest structure that the data support, or else `model`."""
    if len(rows) > 1.5 * SEARCHED_ROWS:
        part = rows.liveliest(SEARCHED_ROWS)
        every = np.ones(len(part), dtype=bool)
        fit = _carried_over(_chosen(part, longest_delay, closed_loop, Past(every, ~every, ~every), model), rows)
    else:
        fit = _chosen(rows, longest_delay, closed_loop, past, model)
    fit = _with_suspects(_with_smoothing(fit))
    return fit if closed_loop or fit.integrating else _plainest(fit)


def _carried_over(fit: PathFit, rows: Rows) -> PathFit:
    """The structure that a part of a long log has shown, fitted to all of it."""
    problem, every = fit.solution.problem, np.ones(len(rows), dtype=bool)
    whole = replace(problem, rows=rows, spectrum=Spectrum(rows), unknown_start=every, transit=None)
    solution = replace(whole, bends=problem.bends[:0]).at(fit.solution.parameters)
    solution = first_order.with_bends(first_order.with_transit(solution))
    solution = in_order(solution if len(solution.problem.bends) else solution.changed())
    return replace(fit, solution=solution, candidates=(Candidate(solution, 0.0),))


def _chosen(rows: Rows, longest_delay: float, closed_loop: bool, past: Past, model: Model | None) -> PathFit:
    lags = []
    for start in (past.unknown, past.unknown | past.doubtful)[: 1 + past.doubtful.any()]:
        solution = first_order.with_bends(_first_order(rows, longest_delay, start, white=False))
        is_short = not closed_loop or len(rows) * len(rows.inputs) < SEARCHED_ROWS
        plain = _plain_fits(rows, longest_delay, start) if is_short else []
        lags += candidates_from(solution, plain, past.unknown, model)
    lag = best_of(lags)
    fit = PathFit(lag.solution, tuple(lags), valve_lags={"first-order": 1, "second-order": 2}.get(model or ""))
    if model == "integrating" or (model is None and is_lag_dominant(lag.solution, 2.0)):
        integrators = integrators_from(lag.solution, ~past.given)
        if shows_no_levelling(lag, best_of(integrators)) or (model and not is_lag_dominant(lag.solution)):
            fit = PathFit(best_of(integrators).solution, tuple(integrators), integrating=True)
        elif model or (outlasts_log(lag.solution) and is_sure(best_of(integrators).solution)):
            fit = replace(fit, integrating=True)
    return fit


def _plain_fits(rows: Rows, longest_delay: float, unknown_start: Flags) -> list[Solution]:
    """A few steps can pass for drift until their path is about right, which plain least squares sees to."""
    found = [_first_order(rows, longest_delay, unknown_start, white=True)]
    # A long search can lock on to a test signal half a cycle late, with the wrong sign.
    if found[0].parameters[DELAY] * rows.period > longest_delay / 8:
        found.append(_first_order(rows, longest_delay / 8, unknown_start, white=True))
    return found


def _with_smoothing(fit: PathFit) -> PathFit:
    # The term reads a row ahead, where a short delay would let it see a controller's answer.
    if not fit.rows.averaging_delay or fit.solution.parameters[DELAY] < fit.rows.least_lag + 2:
        return fit
    chosen = next(one for one in fit.candidates if one.solution is fit.solution)
    smoothed = Candidate(in_order(first_order.with_smoothing(fit.solution)), chosen.price + LAG_PRICE)
    return replace(fit, solution=best_of([chosen, smoothed]).solution, candidates=(*fit.candidates, smoothed))


def _with_suspects(fit: PathFit) -> PathFit:
    found, solution = examine(fit.solution)
    if solution is not fit.solution:
        fit = replace(fit, solution=in_order(solution), candidates=(Candidate(in_order(solution), 0.0),))
    return replace(fit, suspects=tuple(found))


def _plainest(fit: PathFit) -> PathFit:
    """The plain least-squares fit to an open-loop test, where that comes closer and the error is well above the noise.

    What the likeliest fit took for drift is then the model's own error, and it has matched the first moments of each
    step at the cost of the gain. The intervals reach over both fits.
    """
    solution, rows = fit.solution, fit.rows
    two_stage = solution.problem.two_stage.copy()
    two_stage[0] &= fit.paths[0].model == "second-order"
    plain = solution.changed(spectrum=Spectrum(rows, white=True), two_stage=two_stage)
    other = replace(fit, solution=in_order(plain))
    error = rows.rms(other.residual)
    beaten = rows.rms(fit.residual) > max(CLOSER * error, ABOVE_NOISE * noise_level(fit.residual[rows.weight > 0]))
    is_closer = beaten and error < CLOSE_FIT * rows.spread(rows.outlet)
    return other if is_closer or (fit.valve_lags == 1 and solution.problem.two_stage[0]) else fit


def _first_order(rows: Rows, longest_delay: float, unknown_start: Flags, white: bool) -> Solution:
    # The noise model makes light of the start of a long stretch, so the search can save itself that work.
    is_short = white | (np.bincount(rows.first)[rows.first] < LONG_STRETCH)
    problem = first_order_problem(rows, longest_delay, unknown_start & is_short, white)
    if len(rows) > 1.5 * SEARCHED_ROWS:
        part = rows.liveliest(SEARCHED_ROWS)
        found = _first_order(part, longest_delay, np.ones(len(part), dtype=bool), white)
        solution = first_order.with_transit(problem.solve(found.parameters, tolerance=first_order.ROUGHLY))
    else:
        solution = searched(problem)
        if unknown_start.any() and white:
            solution = first_order.with_shorter_delay(solution)
        solution = first_order.with_best_delays(first_order.with_transit(solution))
    return solution.changed(unknown_start=unknown_start)
