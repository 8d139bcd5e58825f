"""How far an identified path can be trusted. It travels with the model, in the plant file and in the predictor."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from drumloop.settings import NonNegative

Grade = Literal["good", "weak", "unusable"]
GRADES: tuple[Grade, ...] = get_args(Grade)


def worst_grade(grades: Iterable[Grade]) -> Grade:
    return max(grades, key=GRADES.index, default="good")


@dataclass(frozen=True)
class Intervals:
    """95% intervals, to either side of a path's values and in their units."""

    gain: NonNegative = 0.0
    time_constant: NonNegative = 0.0
    delay: NonNegative = 0.0
    second_time_constant: NonNegative = 0.0
    response_time: NonNegative = 0.0  # the delay plus the lags, which is known far better than its parts


@dataclass(frozen=True)
class Evidence:
    """What `identify` said of one brand's valve path."""

    verdict: Grade
    reason: str = ""
    intervals: Intervals = Intervals()
