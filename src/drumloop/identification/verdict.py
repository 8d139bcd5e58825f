"""Whether an identified model can be trusted, and the step test to run if it cannot."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drumloop.identification.brand_fit import BrandFit
from drumloop.identification.excitation import collinear, follows_disturbances, own_movement
from drumloop.identification.rows import whiten
from drumloop.models.path import ProcessPath

Grade = Literal["good", "weak", "unusable"]
GRADES: tuple[Grade, ...] = ("good", "weak", "unusable")
Finding = tuple[Grade, str]

COVERAGE = 1.96  # standard errors to either side of a 95% interval
PLANNED_STEPS = 8
_TYPICAL_DRUM = ProcessPath(0.1, 26.0, 45.0)


def worst(grades: list[Grade]) -> Grade:
    return max(grades, key=GRADES.index, default="good")


def findings(fit: BrandFit, names: list[str]) -> list[Finding]:
    """All that is wrong with a fit, the gravest first. `names` are the inputs as the user knows them."""
    found = [*_excitation(fit, names), *_length(fit), *_intervals(fit)]
    if all(grade != "unusable" for grade, _ in found):
        found += _free_run(fit)
    return sorted(found, key=lambda one: -GRADES.index(one[0]))


def _graded(value: float, weak: float, unusable: float, text: str) -> list[Finding]:
    if value <= weak:
        return []
    return [("weak" if value <= unusable else "unusable", text)]


def _excitation(fit: BrandFit, names: list[str]) -> list[Finding]:
    rows, found = fit.rows, list[Finding]()
    if tied := collinear(rows):
        together = " and ".join(names[index] for index in tied)
        text = f"{together}: the other inputs move in step, so their effects cannot be told apart."
        found.append(("unusable" if 0 in tied else "weak", text))
    if fit.closed_loop:
        if (own := own_movement(rows, fit.path.delay)) is None:
            return [*found, ("unusable", "It has too few rows in a row to tell the valve's own moves from feedback.")]
        noise = rows.rms(whiten(fit.whole.residual, fit.whole.noise_filter))
        shortfall = max(noise / max(own.size * abs(fit.path.gain), 1e-300), 0.04 / max(own.share, 1e-300))
        text = (
            f"{names[0]} hardly moves but in answer to the other signals, as under a controller with no dither, "
            "so its own effect does not show and the gain may be far off. If no controller ran, give --loop open."
        )
        # A dead time beyond the lag lets feedback alone show the path after a fashion. Feedforward hides it altogether.
        path, error = fit.path, fit.whole.errors[0]
        shows = path.delay > path.time_constant > rows.period and COVERAGE * error.gain < 0.2 * abs(path.gain)
        found += _graded(shortfall, 1, math.inf if shows and not follows_disturbances(rows) else 2, text)
    return found


def _length(fit: BrandFit) -> list[Finding]:
    rows, path = fit.rows, fit.path
    moved = np.cumsum(rows.inputs[0] != rows.inputs[0, 0]) > 0
    seconds = np.count_nonzero(moved & (rows.weight > 0)) * rows.period
    needed = max(path.delay + 3 * path.time_constant, 30 * rows.period) * (8 if fit.closed_loop else 1)
    text = f"It is too short: {seconds:.4g} s from the first move, and this process needs {needed:.4g} s to show."
    found = _graded(needed / max(seconds, 1e-300), 1, 2.5, text)
    if path.delay + rows.averaging_delay >= fit.longest_delay:
        found.append(("unusable", f"The delay may be longer than the {fit.longest_delay:.4g} s that this log shows."))
    return found


def _intervals(fit: BrandFit) -> list[Finding]:
    path, error = fit.path, fit.whole.errors[0]
    gain = COVERAGE * error.gain / max(abs(path.gain), 1e-300)
    found = _graded(gain, 0.1, 0.4, f"The gain is known only to within {min(gain, 9.99):.0%}.")
    if path.response_time < fit.rows.period:
        return [*found, ("weak", "The output answers within one sample, so its lag and delay do not show. Log faster.")]
    # A lag far below the period shows only as a part of the delay, which is all that a controller needs.
    doubt = COVERAGE * max(error.delay, error.time_constant if path.time_constant > fit.rows.period / 2 else 0.0)
    text = f"The delay or the time constant is known only to within {doubt:.3g} s."
    return found + _graded(doubt / path.response_time, 0.2, math.inf, text)


def _free_run(fit: BrandFit) -> list[Finding]:
    rows, error = fit.rows, fit.held_out_errors[0]
    # A controller hides from the outlet much of what the valve does.
    moves = fit.path.response(rows.inputs[0], rows.period, rows.inputs[0, 0])
    spread = max(rows.spread(rows.outlet), rows.spread(moves) if fit.closed_loop else 0.0)
    text = (
        f"On held-out data the free run misses by {error:.3g}, against a spread of {spread:.3g}: "
        "a disturbance is missing from the model, or the process changed or is far from first order."
    )
    weak, unusable = (0.85, math.inf) if fit.closed_loop else (0.5, 1.2)
    return _graded(error / spread, weak, unusable, text)


@dataclass(frozen=True)
class StepTest:
    """Steps of `size` to either side of the usual valve in turn, each held for `hold` seconds."""

    size: float
    hold: float
    length: float

    def __str__(self) -> str:
        return (
            f"In manual and at steady load, step the valve {self.size:g} above and below its usual value in turn. "
            f"Hold each step for {self.hold:g} s, and log {self.length:g} s in all."
        )


def plan_step_test(path: ProcessPath | None, scatter: float, span: float, sample_time: float) -> StepTest:
    """Steps that stand clear of the outlet's `scatter`. Without a credible path, for a slow drum at 1 s."""
    size = 0.05 * span if path is None else min(max(4 * scatter / abs(path.gain), 0.03 * span), 0.15 * span)
    known = path or _TYPICAL_DRUM
    settled = (known.delay + 5 * known.time_constant) * (1 if path else sample_time)
    hold = float(f"{max(settled, 20 * sample_time):.2g}")
    return StepTest(float(f"{size:.2g}"), hold, round((PLANNED_STEPS + 1) * hold, 9))
