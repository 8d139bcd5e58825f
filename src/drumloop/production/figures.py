"""The quality figures of a batch, a brand or the whole log."""

import math
from dataclasses import dataclass

import numpy as np

from drumloop.analysis.quality import BREAK, EMPTY, HEAD, STEADY, TAIL, BatchRules, off_spec_mass, quality
from drumloop.arrays import Ints
from drumloop.production.finding import Production

PHASES = {"head": HEAD, "steady": STEADY, "breaks": BREAK, "tail": TAIL}


@dataclass(frozen=True)
class Figures:
    """Those that need a band or a flow are NaN without it. A mass is in the flow's unit times an hour."""

    hours: float
    mean: float  # this and the next five are of the steady samples
    offset: float  # from the setpoint
    std: float
    cpk: float
    ppk: float
    out_of_band: float
    mass: float
    off_spec_mass: float
    off_spec: float  # the share of all product. It is the sum of the four below
    off_spec_head: float
    off_spec_steady: float
    off_spec_breaks: float
    off_spec_tail: float


class Scorer:
    def __init__(self, made: Production, band: float | None) -> None:
        self._made, self._error, self._steady = made, made.error, made.steady
        self._has_band = band is not None
        limit = math.nan if band is None else band
        self._rules = BatchRules(limit, limit, threshold=0.0, head=0.0, tail=0.0, every=made.response * made.log.dt)

    def by_brand(self) -> dict[str, Figures]:
        return {name: self.figures(rows) for name, rows in self._made.brand_rows.items()}

    def figures(self, rows: Ints | slice = slice(None)) -> Figures:
        made, rules = self._made, self._rules
        error, steady, phase, masses = self._error[rows], self._steady[rows], made.phase[rows], made.masses[rows]
        found = quality(made.outlet[rows], error, steady, masses, rules, made.response, break_time=0.0)
        judged = 1.0 if self._has_band else math.nan
        weighed = 1.0 if made.flow else math.nan
        whole = judged * (found.mass or math.nan)
        parts = [off_spec_mass(error, masses * (phase == one), rules) / whole for one in PHASES.values()]
        return Figures(
            np.count_nonzero(phase != EMPTY) * made.log.dt / 3600,
            found.mean,
            float(error[steady].mean()) if steady.any() else math.nan,
            found.sigma,
            found.cpk,
            found.ppk,
            judged * (found.over + found.under),
            weighed * found.mass,
            weighed * judged * found.off_spec_mass,
            found.off_spec_mass / whole,
            *parts,
        )
