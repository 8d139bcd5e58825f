"""Fitted paths as the rest of the product takes them: in seconds, with intervals and a free run."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drumloop.arrays import Flags, Floats
from drumloop.identification import first_order
from drumloop.identification.first_order import SIGNIFICANT
from drumloop.identification.intervals import path_intervals
from drumloop.identification.path_problem import GAIN, Solution
from drumloop.identification.residuals import Suspect
from drumloop.identification.rows import Rows
from drumloop.identification.spectrum import Spectrum
from drumloop.identification.structure import (
    Candidate,
)
from drumloop.identification.units import paths_from
from drumloop.models.evidence import Intervals
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Transit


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
