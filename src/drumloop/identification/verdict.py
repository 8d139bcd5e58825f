"""Whether an identified model can be trusted, and how far."""

import math
from collections.abc import Callable
from dataclasses import astuple, dataclass

import numpy as np

from drumloop.arrays import Floats
from drumloop.identification.brand_fit import BrandFit
from drumloop.identification.excitation import collinear, follows_disturbances, own_movement
from drumloop.identification.residuals import Suspect
from drumloop.identification.rows import noise_filter, whiten
from drumloop.models.evidence import GRADES, Grade, Intervals, worst_grade
from drumloop.models.path import ProcessPath

Finding = tuple[Grade, str]

GOOD_GAIN = 0.08  # a 95% interval of this share leaves about one chance in a hundred of 10%
UNEXCITED_DOUBT = 0.5  # the least interval, as a share of each value, where feedback alone has shown the path
STICKING_DOUBT = 0.75  # of the times, since a stem that waits looks like a slower process
FAULTY_DOUBT = 0.15  # and where the process is not what any of the models describes


@dataclass(frozen=True)
class Judgement:
    findings: tuple[Finding, ...]  # the gravest first
    intervals: Intervals  # of the valve's path
    fault: Suspect | None

    @property
    def grade(self) -> Grade:
        return worst_grade(grade for grade, _ in self.findings)


def judge(fit: BrandFit, names: list[str], time: Floats) -> Judgement:
    """`names` are the inputs as the user knows them, and `time` is the log's."""
    found, intervals = _collinear(fit, names) + _length(fit), fit.whole.intervals[0]
    suspect = next(iter(fit.whole.suspects), None)
    fault = suspect if suspect and suspect.matters else None
    if suspect:
        shifts = _shares_of(fit.path, min(abs(suspect.gain_shift), 1), min(abs(suspect.time_shift), 1))
        intervals = _joined(intervals, shifts, math.hypot)
    if fault:
        found.append(("weak", _describe(fault, names[0], time[fit.rows.position] - time[0])))
    unexcited = _excitation(fit, names[0])
    found += unexcited or _precision(fit, intervals)
    if unexcited:
        intervals = _joined(intervals, _shares_of(fit.path, UNEXCITED_DOUBT, UNEXCITED_DOUBT), max)
    if fault:
        doubt = min(FAULTY_DOUBT + fault.share, UNEXCITED_DOUBT)
        times = STICKING_DOUBT if fault.cause == "stiction" else doubt
        intervals = _joined(intervals, _shares_of(fit.path, doubt, times), max)
    if not fault and not unexcited and all(grade != "unusable" for grade, _ in found):
        found += _free_run(fit)
    return Judgement(tuple(sorted(found, key=lambda one: -GRADES.index(one[0]))), intervals, fault)


def _shares_of(path: ProcessPath, gain: float, times: float) -> Intervals:
    lengths = (path.time_constant, path.delay, path.second_time_constant, path.response_time)
    return Intervals(gain * abs(path.gain), *(times * length for length in lengths))


def _joined(first: Intervals, second: Intervals, join: Callable[[float, float], float]) -> Intervals:
    return Intervals(*map(join, astuple(first), astuple(second)))


def _graded(value: float, weak: float, unusable: float, text: str) -> list[Finding]:
    if value <= weak:
        return []
    return [("weak" if value <= unusable else "unusable", text)]


def _describe(fault: Suspect, valve: str, time: Floats) -> str:
    if fault.cause == "stiction":
        return f"The valve sticks: it follows {valve} only once that has moved by about {fault.where:.2g}. Mend it."
    if fault.cause == "level":
        return f"The gain changes with the level of {valve}. Test in smaller steps about the usual operating point."
    if fault.cause == "direction":
        return f"The response changes with direction: it differs as {valve} rises and as it falls."
    if fault.cause == "shape":
        return f"The residual still follows {valve}, so the response has a shape that this model cannot take."
    when = f"{time[int(fault.where)]:.4g} s into the log"
    if fault.cause == "upset":
        return f"An upset that was not logged moved the output about {when}. Log its cause, or leave that part out."
    return f"The process changed about {when}. Identify the parts before and after on their own."


def _collinear(fit: BrandFit, names: list[str]) -> list[Finding]:
    if not (tied := collinear(fit.rows)):
        return []
    together = " and ".join(names[index] for index in tied)
    text = f"{together}: the other inputs move in step, so their effects cannot be told apart."
    return [("unusable" if 0 in tied else "weak", text)]


def _excitation(fit: BrandFit, valve: str) -> list[Finding]:
    rows, path, residual = fit.rows, fit.path, fit.whole.residual
    if not fit.closed_loop:
        return []
    noise = rows.rms(whiten(residual, noise_filter(residual, rows.weight)))
    if fit.dataset.setpoint_range(fit.brand) > 4 * noise:
        return []
    if (own := own_movement(rows, path.delay)) is None:
        return [("unusable", "It has too few rows in a row to tell the valve's own moves from feedback.")]
    shortfall = max(noise / max(own.size * step_effect(path), 1e-300), 0.04 / max(own.share, 1e-300))
    text = (
        f"{valve} hardly moves but in answer to the other signals, as under a controller with no dither, so its own "
        "effect does not show, and the gain and the delay may both be far off. "
        "If the setpoint was moved, give --setpoint; if no controller ran, give --loop open."
    )
    # A dead time beyond the lag lets feedback alone show the path after a fashion. Feedforward hides it altogether.
    is_clear = fit.whole.intervals[0].gain < abs(path.gain) and not path.integrating
    shows = is_clear and path.delay > path.time_constant > rows.period and not follows_disturbances(rows)
    return _graded(shortfall, 1, math.inf if shows else 2, text)


def step_effect(path: ProcessPath) -> float:
    """How far a unit step moves the outlet: in the end, or for an integrator in the time that a loop takes to act."""
    return abs(path.gain) * (8 * path.response_time if path.integrating else 1.0)


def _length(fit: BrandFit) -> list[Finding]:
    rows, path = fit.rows, fit.path
    moved = np.cumsum(rows.inputs[0] != rows.inputs[0, 0]) > 0
    seconds = np.count_nonzero((moved | fit.closed_loop) & (rows.weight > 0)) * rows.period
    needed = max(4 * path.response_time if path.integrating else 2 * path.response_time - path.delay, 30 * rows.period)
    text = f"It is too short: {seconds:.4g} s from the first move, and this process needs {needed:.4g} s to show."
    found = _graded(needed / max(seconds, 1e-300), 1, 2.5, text)
    if path.delay + rows.averaging_delay >= fit.longest_delay:
        found.append(("unusable", f"The delay may be longer than the {fit.longest_delay:.4g} s that this log shows."))
    return found


def _precision(fit: BrandFit, intervals: Intervals) -> list[Finding]:
    path = fit.path
    gain = intervals.gain / max(abs(path.gain), 1e-300)
    found = _graded(gain, GOOD_GAIN, 0.7, f"The gain is known only to within {min(gain, 9.99):.0%}.")
    if path.response_time < fit.rows.period:
        return [*found, ("weak", "The output answers within one sample, so its lag and delay do not show. Log faster.")]
    text = f"The delay plus lags is known only to within {intervals.response_time:.3g} s."
    return found + _graded(intervals.response_time / path.response_time, 0.2, math.inf, text)


def _free_run(fit: BrandFit) -> list[Finding]:
    rows = fit.rows
    if fit.path.integrating:  # the least change of its load takes a free run anywhere
        return []
    # A controller hides from the outlet much of what the valve does.
    moves = fit.path.response(rows.inputs[0], rows.period, rows.inputs[0, 0])
    spread = max(rows.spread(rows.outlet), rows.spread(moves) if fit.closed_loop else 0.0)
    error = fit.held_out_errors[0]
    text = (
        f"On held-out data the free run misses by {error:.3g}, against a spread of {spread:.3g}: "
        "a disturbance is missing from the model, or the process changed."
    )
    weak, unusable = (0.85, math.inf) if fit.closed_loop else (0.5, 1.2)
    return _graded(error / spread, weak, unusable, text)
