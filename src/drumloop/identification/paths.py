"""A path per input, fitted to a log's rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification import first_order
from drumloop.identification.first_order import SIGNIFICANT, first_order_problem, searched
from drumloop.identification.intervals import path_intervals
from drumloop.identification.path_problem import DELAY, GAIN, Solution
from drumloop.identification.residuals import Suspect, examine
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
from drumloop.identification.units import paths_from
from drumloop.logs.filters import noise_level
from drumloop.models.evidence import Intervals
from drumloop.models.path import Model, ProcessPath
from drumloop.models.predictor import BrandModel, Transit

CLOSE_FIT = 0.1  # of the outlet's spread
CLOSER, ABOVE_NOISE = 1.03, 2.5  # multiples of a plain fit's error, and of the probe's noise
LONG_STRETCH = 2000  # rows
SEARCHED_ROWS = 20_000  # a longer log is refined from a search of this many


class Past(NamedTuple):
    """What is known of the time before each row's stretch. One with no flag is taken to have begun at rest."""

    unknown: Flags
    doubtful: Flags  # at rest, unless the data object
    given: Flags  # the user has said where the valve rested


@dataclass(frozen=True, eq=False)
class PathFit:
    solution: Solution
    candidates: tuple[Candidate, ...]  # the structures that the intervals allow for
    valve_lags: int | None = None  # how many the user asked for
    integrating: bool = False  # so is a lag that outlasts the log
    suspects: tuple[Suspect, ...] = ()  # what else the residual holds, the likeliest first

    @property
    def rows(self) -> Rows:
        return self.solution.problem.rows

    @cached_property
    def paths(self) -> tuple[ProcessPath, ...]:
        return paths_from(self.solution, self.integrating, self.valve_lags)

    @cached_property
    def intervals(self) -> tuple[Intervals, ...]:
        return path_intervals(self.candidates, self.paths)

    @cached_property
    def fitted(self) -> Floats:
        """The free run, from each stretch's estimated start."""
        rows, (shapes, amounts) = self.rows, self.solution.start_effect()
        run = self.solution.problem.run(self.solution.parameters) + (shapes * amounts).sum(axis=0)
        if self.solution.problem.integrating:
            return np.asarray(run + rows.stretch_means(rows.outlet - run))
        return np.asarray(run + np.average(rows.outlet - run, weights=rows.weight))

    @property
    def residual(self) -> Floats:
        return self.rows.outlet - self.fitted

    @cached_property
    def model(self) -> BrandModel:
        """About the log's means. An integrator's nominal valve is the one that holds it still."""
        solution, rows = self.solution, self.rows
        gains = solution.paths[:, GAIN] * solution.problem.present
        nominal, (shapes, amounts) = rows.nominal.copy(), solution.start_effect()
        if solution.problem.integrating:
            slope = amounts[0] + gains @ (nominal[:, None] - rows.inputs[:, rows.first])
            nominal[0] -= np.average(slope, weights=rows.weight) / gains[0]
            outlet = np.average(rows.outlet, weights=rows.weight)
        else:
            from_rest = solution.problem.run(solution.parameters) + (shapes * amounts).sum(axis=0)
            outlet = np.average(self.fitted - from_rest, weights=rows.weight) + gains @ nominal
            if self.integrating:
                nominal[0] += (np.average(rows.outlet, weights=rows.weight) - outlet) / gains[0]
                outlet = np.average(rows.outlet, weights=rows.weight)
        return BrandModel(float(outlet), tuple(nominal.tolist()), self.paths, self._transit())

    def _transit(self) -> Transit:
        solution = self.solution
        if solution.problem.transit is None:
            return Transit()
        slopes = solution.parameters[-2:] * (solution.parameters[-2:] > SIGNIFICANT * solution.errors()[-2:])
        return Transit(*(self.rows.period * np.append(slopes, first_order.transit_lag(solution))).tolist())

    def refitted(self, scored: Flags) -> "PathFit":
        """The same structure, fitted to these rows alone."""
        problem, rows = self.solution.problem, self.rows.weighted(scored)
        spectrum = Spectrum(rows, problem.spectrum.is_white)
        solution = self.solution.changed(rows=rows, spectrum=spectrum, bends=problem.bends[:0])
        solution = first_order.with_bends(solution) if len(problem.bends) else solution
        return replace(self, solution=solution, candidates=(Candidate(solution, 0.0),))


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
