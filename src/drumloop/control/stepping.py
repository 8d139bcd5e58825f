"""A controller driven sample by sample from Python, on readings by name."""

import math
from collections.abc import Mapping
from itertools import compress
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.control.orders import Orders
from drumloop.control.regulator import Regulator
from drumloop.control.valve_guard import FAR, NEAR, ValveGuard, build_valve_guard
from drumloop.engine import bind, kernel
from drumloop.errors import InputError
from drumloop.models.dynamics import clamp
from drumloop.models.recipe import BRAND, OUTLET, THROUGHPUT, VALVE
from drumloop.models.status import FIRST_ALARM, MISSING, NOT_FOLLOWING, SATURATED, SPIKE, Status

_TEXTS = [status.text for status in Status]
_NO_ALARMS: Mapping[str, str] = MappingProxyType({})


class Move(NamedTuple):
    valve: float  # NaN until the valve is known: leave it where it is
    status: str  # "ok", or the gravest thing that holds
    alarms: Mapping[str, str]  # each failed signal, and how it failed


class Stepping:
    def __init__(self, controller: Controller) -> None:
        self.controller, self._recipe = controller, controller.model.recipe
        self._probes = (OUTLET, *controller.signals)
        self._keys = (VALVE, *self._probes)
        self._belt = THROUGHPUT if THROUGHPUT in self._recipe.signals else None
        self._starting = 2 * controller.model.samples_per_period
        self._sample = np.zeros(1 + len(self._keys))
        self.reset()
        self._take = bind(_take_sample, controller.regulator, self._valve_guard, self._sample, 0, False, False)

    @property
    def signals(self) -> tuple[str, ...]:
        """The readings that `step` uses."""
        return (VALVE, *self._probes)

    @property
    def sample_time(self) -> float:
        return self._recipe.sample_time

    def reset(self) -> None:
        self.controller.reset()
        self._valve_guard = build_valve_guard(self.controller.model, self.controller.regulator.observer)
        self._orders = Orders(self.controller.model)
        self._outlet = self.controller.regulator.observer.state["outlet"]
        self._is_wired = False
        self._taken, self._waited, self._first_valve = 0, 0, math.nan

    def step(self, setpoint: float, readings: Mapping[str, Any], manual: bool = False) -> Move:
        """Take one plant sample and give the command. `readings["valve"]` is the valve as it was applied.

        A value that is None, NaN or text is a missing one. The first call takes over from the valve without a bump,
        and so does the first after a spell in manual.

        Args:
            setpoint: The wanted outlet.
            readings: A value for each of `signals`, and optionally the `brand`. The plant's own tag names serve too.
            manual: An operator holds the valve, and the command follows it.
        """
        if not self._is_wired:
            self._wire(readings)
        values = [value if type(value) is float else _number(value) for value in map(readings.get, self._keys)]
        recipe, regulator, orders = self._recipe, self.controller.regulator, self._orders
        if not recipe.is_valve(values[0]):
            values[0] = math.nan
        orders.take(_number(setpoint), readings, self._outlet.item() if self._taken else values[1])
        if self._taken <= self._starting and (held := self._start(values, bool(manual))):
            return held
        self._taken += 1
        self._sample[:] = (orders.setpoint, *values)
        stopped = self._belt is not None and recipe.is_stopped(_number(readings.get(self._belt)))
        command, status = self._take(regulator, self._valve_guard, self._sample, orders.brand, bool(manual), stopped)
        if math.isnan(command):
            command = self.controller.decide()
            status = max(status, regulator.reported_status())
        status = max(status, orders.setpoint_alarm, orders.brand_alarm)
        return Move(command, _TEXTS[status], self._alarms() if status >= FIRST_ALARM else _NO_ALARMS)

    def _start(self, values: list[float], manual: bool) -> Move | None:
        """The move, if the valve is to be held. A PLC may send zeros on its first scans, which nothing shows up yet."""
        valve, probes = values[0], self.controller.regulator.observer.guard.probes
        may_wait = not manual and self._waited < self._valve_guard.patience
        if (manual or not self._taken) and not math.isnan(valve):
            self._first_valve = clamp(valve, self._recipe.low, self._recipe.high)
        if self._taken:
            jumps = (np.abs(values[1:] - probes.accepted) > probes.jump).tolist()
            if not (may_wait and any(jumps)):
                return None
            # Either reading may be the wrong one, so it starts again from the next.
            self.controller.reset()
            self._valve_guard.state[0].was_manual = True
            self._taken, self._waited = 0, self._waited + self._taken + 1
            return Move(self._first_valve, _TEXTS[SPIKE], dict.fromkeys(compress(self._probes, jumps), _TEXTS[SPIKE]))
        if math.isnan(valve):
            return Move(math.nan, _TEXTS[MISSING], {VALVE: _TEXTS[MISSING]})
        if may_wait and self._belies(valve, values[1]):
            self._waited += 1
            return Move(math.nan, _TEXTS[NOT_FOLLOWING], {VALVE: _TEXTS[NOT_FOLLOWING]})
        return None

    def _belies(self, valve: float, outlet: float) -> bool:
        """Whether the valve reads shut or wide open, while the outlet is about where the preset would have it."""
        recipe, place = self._recipe, self._orders.brand
        brand, margin = list(recipe.brands.values())[place], NEAR * recipe.span
        path = list(self.controller.model.predictor.brands.values())[place].paths[0]
        effect = recipe.reach(path) * (valve - brand.preset) / recipe.span
        is_at_limit = not recipe.low + margin < valve < recipe.high - margin
        return (
            is_at_limit
            and abs(valve - brand.preset) > FAR * recipe.span
            and abs(outlet - brand.setpoint) < abs(effect) / 4
        )

    def _wire(self, readings: Mapping[str, Any]) -> None:
        """A name that is absent from the start is a wiring mistake rather than a failed probe."""
        self._keys = tuple(self._key(name, readings) for name in self.signals)
        if absent := [name for name, key in zip(self.signals, self._keys, strict=True) if key not in readings]:
            raise InputError(
                f"The readings lack {', '.join(absent)}. {self.controller.name} reads {', '.join(self.signals)}; "
                "give None for a probe that has failed."
            )
        if self._belt is not None:
            self._belt = self._key(THROUGHPUT, readings)
        self._orders.brand_key = self._key(BRAND, readings)
        self._is_wired = True

    def _key(self, name: str, readings: Mapping[str, Any]) -> str:
        """Our name for a signal, or else its label in the plant file, or else its column in the predictor's log."""
        provenance = self.controller.model.learnt.provenance
        column = provenance.get(BRAND) if name == BRAND else provenance.get("columns", {}).get(name)
        return next((key for key in (name, self._recipe.labels.get(name), column) if key and key in readings), name)

    def _alarms(self) -> Mapping[str, str]:
        regulator = self.controller.regulator
        alarms = {
            "setpoint": self._orders.setpoint_alarm,
            "brand": self._orders.brand_alarm,
            VALVE: self._valve_guard.state["alarm"].item() or (SATURATED if regulator.is_saturated() else 0),
            **dict(zip(self._probes, regulator.observer.guard.probes["alarm"].tolist(), strict=True)),
        }
        return {name: _TEXTS[alarm] for name, alarm in alarms.items() if alarm}


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


@kernel
def _take_sample(
    regulator: Regulator, guard: ValveGuard, sample: Floats, brand: int, manual: bool, stopped: bool
) -> tuple[float, int]:
    """A sample of setpoint, valve, outlet and disturbances. The command is NaN if Python has to finish."""
    is_idle = regulator.observer.is_idle(stopped)
    if regulator.samples_left() == regulator.samples_per_period and regulator.observer.state[0].started:
        guard.weigh(regulator.observer)  # on the period that has just ended, once Python is done with it too
    valve = guard.applied(sample[1], regulator.command(), manual, is_idle)
    regulator.take(sample[2], sample[3:], valve, manual, stopped)
    if regulator.samples_left() == 0 and not regulator.end_period(sample[0], brand):
        return math.nan, guard.state[0].alarm
    return regulator.command(), max(regulator.reported_status(), guard.state[0].alarm)
