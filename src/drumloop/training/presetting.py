"""`preset`: the valve to start a batch with."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from drumloop.arrays import Floats
from drumloop.errors import InputError, suggest
from drumloop.logs.table import match_column
from drumloop.models.predictor import Predictor
from drumloop.models.recipe import VALVE
from drumloop.results import Figure, Result, Summary
from drumloop.storage import PathLike
from drumloop.training.gates import valve_limits_of
from drumloop.training.result import Trained, predictor_of
from drumloop.training.steady import resting_valve, steady_curve


@dataclass(frozen=True)
class Preset(Result):
    valve: float
    predicted: float  # the steady outlet there; NaN on an integrator that no valve can hold
    reached: bool  # if not, `valve` is the limit that comes nearest
    brand: str
    conditions: Mapping[str, float]
    warnings: tuple[str, ...]
    curve: tuple[Floats, Floats] = field(repr=False, compare=False)  # the steady outlet over the valve's range
    integrating: bool = field(repr=False)  # the curve is then the outlet's slope

    @property
    def passed(self) -> bool:
        return self.reached

    def plot(self) -> Figure:
        from drumloop.pages.plots import trends_plot

        label = "the outlet's slope, per s" if self.integrating else "steady outlet"
        figure = trends_plot(self.curve[0], "valve", {label: self.curve[1]})
        height = np.interp(self.valve, *self.curve) if self.integrating else self.predicted
        figure.axes[0].plot(self.valve, height, "ko")
        return figure

    def _data(self) -> Mapping[str, Any]:
        return self._values("valve", "predicted", "reached", "brand", "conditions", "warnings")

    def _summary(self) -> Summary:
        given = "".join(f", {name} {value:.5g}" for name, value in self.conditions.items())
        effect = f"gives a steady {self.predicted:.4g}"
        if self.integrating:
            effect = "holds the outlet still" if self.reached else "comes nearest to holding the outlet still"
        yield f"Valve {self.valve:.4g} {effect} for brand {self.brand}{given}."
        yield from self.warnings


def preset(
    predictor: PathLike | Predictor | Trained,
    setpoint: float,
    at: Mapping[str, float | str] | None = None,
    *,
    brand: str | None = None,
    input_range: tuple[float, float] | None = None,
) -> Preset:
    """Find the input, a valve or a water ratio, whose predicted steady outlet is nearest a setpoint.

    On an integrator it is the input that holds the outlet still, which is the same at any setpoint.

    Args:
        predictor: A file from `train`, its result, or a `Predictor`.
        setpoint: The outlet to come to rest on.
        at: Disturbances by name. The others stand at their means in the training log.
        brand: By default the one that was logged longest.
        input_range: The input's limits.

    Examples:
        >>> valve = drumloop.preset("predictor.npz", 19.5, {"inlet_moist": 11.5}).valve
    """
    loaded = predictor_of(predictor)
    low, high = valve_limits_of(loaded, input_range)
    if not math.isfinite(setpoint):
        raise InputError(f"--setpoint is {setpoint}. Give a finite number.")
    at = dict(at or {})
    for key in [key for key in at if key.strip().casefold() == "brand"]:
        brand = str(at.pop(key))
    name = match_column(list(loaded.brands), brand) if brand else next(iter(loaded.brands))
    if name is None:
        raise InputError(f"The predictor has no brand {brand!r}. {suggest(str(brand), loaded.brands)}")
    model = loaded.brands[name]
    conditions = dict(zip(loaded.inputs[1:], model.nominal[1:], strict=True))
    conditions |= {_signal(loaded, key): _number(key, value) for key, value in at.items()}
    index = list(loaded.brands).index(name)
    wanted = 0.0 if loaded.integrating else setpoint
    valve, predicted = resting_valve(loaded, wanted, list(conditions.values()), low, high, index)
    reached = abs(predicted - wanted) <= 1e-3 * abs(model.paths[0].gain) * (high - low)
    if loaded.integrating:
        predicted = setpoint if reached else math.nan
    warnings = [
        f"{signal} is {value:.4g}, outside the {seen.low:.4g} to {seen.high:.4g} that the predictor has seen."
        for signal, value in {VALVE: valve, **conditions}.items()
        if (seen := loaded.statistics.get(signal)) and not seen.low <= value <= seen.high
    ]
    if not reached:
        warnings.insert(
            0, f"No valve from {low:g} to {high:g} {'holds' if loaded.integrating else 'reaches'} {setpoint:g}."
        )
    curve = steady_curve(loaded, list(conditions.values()), low, high, index)
    return Preset(
        valve, predicted, reached, name, MappingProxyType(conditions), tuple(warnings), curve, loaded.integrating
    )


def _signal(predictor: Predictor, key: str) -> str:
    """By its own name, or that of its column in the training log."""
    columns = predictor.provenance.get("columns", {})
    known = {alias: name for name in predictor.inputs[1:] for alias in (name, columns.get(name, name))}
    if found := match_column(list(known), key):
        return known[found]
    mend = suggest(key, known) if known else "It reads no disturbance, so leave --at out."
    raise InputError(f"--at {key}: the predictor has no such signal. {mend}")


def _number(key: str, value: float | str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"--at {key}={value}: give a finite number, with a point as its decimal mark.")
    return number
