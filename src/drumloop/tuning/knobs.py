"""What the search turns for each kind of controller.

A *point* holds a logarithm per knob. The knob that sets the loop's strength, `kp` or the MPC's `drift`, is not
among them: it is the largest that the limits on Ms allow, less a `backoff`. So every point keeps those limits.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from scipy.optimize import brentq

from drumloop.analysis.margins import gains_of, grid_for, valve_path
from drumloop.control.build import retuned
from drumloop.control.controller import Controller
from drumloop.control.design import LEAST_TI
from drumloop.control.gains import Gains
from drumloop.control.mpc.linear import DRIFT_RANGE
from drumloop.control.mpc.settings import MpcSettings
from drumloop.errors import InputError
from drumloop.simulation.plant import Plant
from drumloop.tuning.limits import Robustness
from drumloop.tuning.rules import by_rules, least_filter

Point = dict[str, float]
Values = dict[str, float]

# These two stop at a bound, which is often their best value. As squares they are smooth there.
ONE_SIDED = ("backoff", "softening")
PER_BRAND = (*Gains._fields, "kf")
WIDEST_KNOB = 25.0  # on a logarithm
LEAST_MOVE_PENALTY = 0.01  # with no noise to stop it, the search would leave the MPC's problem singular
STRIDE, MOST_STRIDES = 2.0, 30


def with_values(settings: Any, values: Mapping[str, float], brand: str | None = None) -> Any:
    """The settings with these values. A `brand` gets the gains among them as its own."""
    own = {name: value for name, value in values.items() if brand is not None and name in PER_BRAND}
    update: dict[str, Any] = {name: value for name, value in values.items() if name not in own}
    if own:
        update["brands"] = {**settings.brands, brand: settings.brand_settings(**own)}
    return settings.model_copy(update=update)


@dataclass(frozen=True)
class Knobs:
    """For one brand of a schedule, or else for one set of values that serves every brand."""

    plant: Plant
    present: Controller
    settings: Any  # with the brands that have been tuned so far
    brand: str | None
    robustness: Robustness
    pi_only: bool

    @property
    def strength(self) -> str:
        return str(self.settings.strength)

    @property
    def own_brand(self) -> str:
        return self.brand or next(iter(self.plant.brands))

    def build(self, values: Mapping[str, float]) -> Controller:
        return retuned(self.present, with_values(self.settings, values, self.brand))

    def values(self, point: Point) -> Values:
        sizes = {name: math.exp(min(one**2 if name in ONE_SIDED else one, WIDEST_KNOB)) for name, one in point.items()}
        values = {name: size for name, size in sizes.items() if name not in ONE_SIDED}
        if self.strength == "kp":
            td, period = values.setdefault("td", 0.0), self.present.model.period
            values["ti"] = max(values["ti"], LEAST_TI * period)
            values["derivative_filter"] = least_filter(td, period) * sizes.get("softening", 1)
        else:
            values["move_penalty"] = max(values["move_penalty"], LEAST_MOVE_PENALTY)
        if "kf" in values:
            values["kf"] = math.copysign(values["kf"], self.plant.first.gain)
        if self.settings.feedback_is_pid:
            return self._within_window(values, sizes["backoff"])
        return {self.strength: self._strongest(values) / sizes["backoff"], **values}

    def shortfall(self, controller: Controller) -> float:
        """Above 0 where even the slowest estimator breaks the limits, as it can with a wrong model."""
        return max(-self.robustness.slack(controller), 0.0) if self.strength == "drift" else 0.0

    def starts(self) -> list[Point]:
        """The default design, as strong as the limits allow. Then the present values and the rules, within them."""
        resolved = self.present.resolved
        if self.strength == "drift":
            drift = resolved["brands"][self.own_brand]["drift"]
            usual = math.log(MpcSettings.model_fields["move_penalty"].default)
            calmer = [{"backoff": 0.0, "move_penalty": usual + step} for step in (0.0, 2.0, 4.0)]
            return [*calmer, self._no_stronger({"move_penalty": math.log(resolved["move_penalty"])}, drift)]
        path, period = valve_path(self.plant, self.own_brand), self.present.model.period
        reading_lag = self.plant.outlet.lag + self.settings.reading_filter
        design, rules = self._design(), by_rules(path, reading_lag, period, self.pi_only)
        # A soft derivative saves much of the travel, and the search would not find it from a PI.
        softer = [design._replace(derivative_filter=share * design.td) for share in (0.5, 1.0, 2.0)]
        others = (gains_of(self.present, self.own_brand), *rules.values(), *softer)
        return [
            {"backoff": 0.0, **self._shape(design)},
            *(self._no_stronger(self._shape(gains), gains.kp) for gains in others if gains.kp * gains.ti),
        ]

    def _design(self) -> Gains:
        """A PID is designed for the plant file, and a law with a model of its own for that model."""
        model = self.present.model
        path = model.paths[list(self.plant.brands).index(self.own_brand)]
        if self.settings.feedback_is_pid:
            path = grid_for(self.plant, valve_path(self.plant, self.own_brand), model.period)
        path = replace(path, filter_pole=self.settings.filter_pole(model.period))
        design: Gains = self.settings.design(path, self.robustness.limits.ms)
        return design

    def _shape(self, gains: Gains) -> Point:
        resolved, period = self.present.resolved, self.present.model.period
        shape = {"ti": math.log(gains.ti)}
        if not self.pi_only:
            td = max(gains.td, period / 10)
            softer = max(gains.derivative_filter / least_filter(td, period), 1.0)
            shape |= {"td": math.log(td), "softening": math.sqrt(math.log(softer))}
        if "kf" in (own := resolved["brands"][self.own_brand]):
            shape["kf"] = math.log(abs(own["kf"] or 1 / valve_path(self.plant, self.own_brand).gain))
        # The smoothing serves every brand, so the first one settles it.
        if "smoothing" in resolved and self.plant.signals and self.own_brand == next(iter(self.plant.brands)):
            shape["smoothing"] = math.log(max(resolved["smoothing"], period / 10))
        return shape

    def _no_stronger(self, shape: Point, strength: float) -> Point:
        strongest = self.values({"backoff": 0.0, **shape})[self.strength]
        return {"backoff": math.sqrt(math.log(max(strongest / strength, 1.0))), **shape}

    def _within_window(self, values: Values, backoff: float) -> Values:
        """On an integrator no gain may suit so short a `ti`, which is then lengthened until one does."""
        gains = Gains(1 / self.plant.first.gain, values["ti"], values["td"], values["derivative_filter"])
        for stride in range(1, MOST_STRIDES):
            if windows := self.robustness.windows(gains):
                break
            gains = gains._replace(ti=gains.ti * 1.05**stride)
        else:
            raise InputError("No PID keeps the limits on this integrating plant. Raise --ms, or narrow the box.")
        wanted = windows[0][1] / backoff
        factor = next((min(wanted, top) for foot, top in windows if foot <= wanted), windows[-1][0])
        return {"kp": gains.kp * factor, **values, "ti": gains.ti}

    def _strongest(self, values: Values) -> float:
        gain = self.plant.first.gain
        unit, ends = (1.0, DRIFT_RANGE) if self.strength == "drift" else (1 / gain, (1e-4, 1e4))

        @cache
        def slack(size: float) -> float:
            return self.robustness.slack(self.build({self.strength: size * unit, **values}))

        return unit * _first_zero(slack, 0.4, ends)


def _first_zero(slack: Callable[[float], float], guess: float, ends: Sequence[float]) -> float:
    """Where a falling function reaches 0, or else the end of the range that is nearest to that."""
    here, has_room = guess, slack(guess) > 0
    for _ in range(MOST_STRIDES):
        there = here * STRIDE if has_room else here / STRIDE
        if not ends[0] <= there <= ends[1]:
            break
        if (slack(there) > 0) != has_room:
            return float(brentq(slack, here, there, rtol=1e-3))
        here = there
    return here
