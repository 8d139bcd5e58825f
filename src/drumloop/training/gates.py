"""The limits that a predictor's errors must keep."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drumloop.arrays import Floats
from drumloop.errors import InputError
from drumloop.identification.plant_file import likely_band, limits_for
from drumloop.identification.verdict import step_effect
from drumloop.models.predictor import Predictor
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.options import require_positive


class Errors(NamedTuple):
    """Of predicted less measured, so a positive bias is a prediction that is too high."""

    mae: float
    max_error: float
    share_over: float
    bias: float
    rmse: float
    scored: int


@dataclass(frozen=True)
class Gates:
    """The defaults suit the drum, whose band is 0.5."""

    mae: float = 0.2
    max_error: float = 0.5
    over: float = 0.3
    share_over: float = 0.05  # of the errors that may be larger than `over`

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not value > 0 or (name == "share_over" and value > 1):
                wanted = "a share from 0 to 1" if name == "share_over" else "a number above 0"
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {wanted}.")

    def score(self, predicted: Floats, measured: Floats) -> Errors:
        """Pairs with a NaN are passed over."""
        errors = np.subtract(predicted, measured)
        errors = errors[np.isfinite(errors)]
        if not len(errors):
            return Errors(np.nan, np.nan, np.nan, np.nan, np.nan, 0)
        sizes = np.abs(errors)
        figures = (sizes.mean(), sizes.max(), np.mean(sizes > self.over), errors.mean(), np.sqrt(np.mean(errors**2)))
        return Errors._make([*map(float, figures), len(errors)])

    def failures(self, errors: Errors) -> tuple[str, ...]:
        """A sentence for each gate that is not passed."""
        if not errors.scored:
            return ("No prediction could be scored.",)
        found = []
        if errors.mae >= self.mae:
            found.append(f"The mean absolute error is {errors.mae:.3g}, and must be under {self.mae:g}.")
        if errors.max_error >= self.max_error:
            found.append(f"The largest error is {errors.max_error:.3g}, and must be under {self.max_error:g}.")
        if errors.share_over >= self.share_over:
            large = f"{errors.share_over:.1%} of the errors are over {self.over:g}"
            found.append(f"{large}, and under {self.share_over:.1%} may be.")
        return tuple(found)


@dataclass(frozen=True)
class GateOptions:
    """The keywords that set the limits on a predictor's errors.

    Attributes:
        band: The outlet's band, either side of the setpoint. By default the plant's.
        mae: On the mean absolute error. By default 0.4 bands.
        max_error: On the largest error. By default the band.
        over: An error that counts as large. By default 0.6 bands.
        share_over: On the share of large errors.
    """

    band: float | None = None
    mae: float | None = None
    max_error: float | None = None
    over: float | None = None
    share_over: float = Gates.share_over

    def __post_init__(self) -> None:
        require_positive(band=self.band)

    def for_band(self, band: float) -> Gates:
        band = self.band or band
        return Gates(
            share_of(band, 0.4) if self.mae is None else self.mae,
            share_of(band, 1.0) if self.max_error is None else self.max_error,
            share_of(band, 0.6) if self.over is None else self.over,
            self.share_over,
        )


def share_of(band: float, share: float) -> float:
    """Rounded, since it is printed as a limit."""
    return float(f"{share * band:.3g}")


def valve_limits_of(predictor: Predictor, given: tuple[float, float] | None = None) -> tuple[float, float]:
    seen = predictor.statistics.get(VALVE)
    return limits_for(seen.low if seen else 0.0, seen.high if seen else 100.0, given)


def band_of(predictor: Predictor) -> float:
    """The one that `identify` sets for the log that the predictor was trained on."""
    noise = getattr(predictor.statistics.get(OUTLET), "noise", 0.0)
    column = predictor.provenance.get("columns", {}).get(OUTLET, OUTLET)
    effect = step_effect(predictor.first.paths[0])
    return likely_band(effect, valve_limits_of(predictor), noise, predictor.inputs, column)
