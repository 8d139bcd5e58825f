"""The move that a controller would make, beside a line that does not follow it."""

import math
from collections.abc import Mapping
from typing import Any

from drumloop.control.controller import Controller
from drumloop.control.stepping import Move, Stepping
from drumloop.models.recipe import VALVE


class Adviser(Stepping):
    """Each period starts from the valve as it stands, so advice that is not taken never adds up.

    Left to itself, an integrator that gets no answer from the plant would run to a limit and advise that.
    """

    def __init__(self, controller: Controller) -> None:
        if not hasattr(controller.regulator.law, "follow_valve"):
            raise controller.model.refuse(
                "shadow cannot keep this kind's integral from winding up. Choose another kind."
            )
        state = controller.regulator.state
        self._held, self._countdown = state["command"], state["countdown"]
        # Advice drives no valve, so advice at a limit is no alarm.
        unlimited = controller.regulator.saturation._replace(low=-math.inf, high=math.inf)
        untrimmed = controller.regulator.head._replace(largest=0.0)  # nor would a head ever answer a trim
        controller.regulator = controller.regulator._replace(saturation=unlimited, head=untrimmed)
        super().__init__(controller)

    def reset(self) -> None:
        super().reset()
        self.advised = self.change = float("nan")  # of the latest period

    def advise(self, setpoint: float, readings: Mapping[str, Any]) -> Move:
        """`readings` must hold the valve."""
        recipe = self.controller.model.recipe
        valve = min(max(readings[VALVE], recipe.low), recipe.high)
        self.controller.regulator.law.follow_valve(valve, self._held.item())
        self._held[0] = valve
        move = self.step(setpoint, readings)
        if self._countdown[0] == self.controller.regulator.samples_per_period:
            self.advised, self.change = move.valve, move.valve - valve
        return move._replace(valve=self.advised)
