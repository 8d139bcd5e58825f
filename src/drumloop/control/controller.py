"""A controller that is ready to run, in the simulator or against any other plant."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drumloop.control.design import Response
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.control.regulator import Regulator, RegulatorState, Saturation

Finisher = Callable[[], tuple[float, int]]


class Controller:
    """A compiled regulator, and the Python that finishes the periods which it cannot.

    `resolved` holds every setting as it came out. `feedback` is each brand's small-signal response from the reading
    to the command, on the grid of `model.paths`; without it there are no margins. `inner_loops` are those that a
    controller closes around its own model.
    """

    def __init__(
        self,
        model: ControllerModel,
        law: Any,
        by_brand: Sequence[Mapping[str, float]] = (),
        resolved: Mapping[str, float] = MappingProxyType({}),
        feedback: Sequence[Response] = (),
        inner_loops: Sequence[Response] = (),
        observer: Observer | None = None,
        finisher: Callable[[Regulator], Finisher] | None = None,
    ) -> None:
        self.model, self.feedback, self.inner_loops = model, feedback, inner_loops
        self.name, self.signals = model.settings.name, model.predictor.inputs[1:]
        low, high = model.limits
        common = {"period": model.period, "low": low, "high": high, "transition": model.transition}
        brands = dict(zip(model.recipe.brands, by_brand or [{}] * len(model.paths), strict=True))
        self.resolved = {**model.settings.model_dump(exclude_none=True), **common, **resolved, "brands": brands}
        touching = 1e-6 * (high - low)  # a solver keeps to its limits only within a tolerance
        settling_rate = -math.expm1(-model.period / model.response_time)
        self.regulator = Regulator(
            observer or model.observer(),
            law,
            model.samples_per_period,
            low,
            high,
            stroke=resolved.get("rate", math.inf) * model.period,
            saturation=Saturation(
                low + touching, high - touching, settling_rate, model.recipe.band / 10, model.reach / 4
            ),
            head=model.head_trim(),
            state=RegulatorState.records(),
        )
        self._command, self._law_status = self.regulator.state["command"], self.regulator.state["law_status"]
        self._trim = self.regulator.state["trim"]
        self.finish = finisher(self.regulator) if finisher else None
        self._start = [(view, view.tobytes()) for view in map(_as_bytes, _arrays(self.regulator))]

    def reset(self) -> None:
        for view, start in self._start:
            view[:] = start

    def decide(self) -> float:
        if self.finish is not None:
            self._command[0], self._law_status[0] = self.finish()
        return float(self.regulator.command() if self._trim[0] else self._command[0])


def _arrays(block: tuple[Any, ...]) -> Iterator[NDArray[Any]]:
    for field in block:
        if isinstance(field, tuple):
            yield from _arrays(field)
        elif isinstance(field, np.ndarray) and field.size:
            yield field


def _as_bytes(array: NDArray[Any]) -> memoryview:
    return memoryview(array.view(np.ndarray).reshape(-1).view(np.uint8).data)
