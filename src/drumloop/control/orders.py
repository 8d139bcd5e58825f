"""The setpoint and the brand that a controller works to, whatever the PLC sends for them."""

import math
from collections.abc import Mapping
from typing import Any

from drumloop.control.model import ControllerModel
from drumloop.models.recipe import BRAND, OUTLET
from drumloop.models.status import MISSING, OK, OUT_OF_RANGE, UNKNOWN_BRAND

_BLANK = ("", "none", "nan")


class Orders:
    def __init__(self, model: ControllerModel) -> None:
        recipe = model.recipe
        self._names = {name.casefold(): index for index, name in enumerate(recipe.brands)}
        self._setpoints = [brand.setpoint for brand in recipe.brands.values()]
        reachable = [
            brand.setpoint + path.gain * (limit - brand.preset)
            for brand, path in zip(recipe.brands.values(), model.paths, strict=True)
            for limit in (recipe.low, recipe.high)
        ]
        # The model may be wrong, so a setpoint may lie half as far again from where the valve can take the outlet.
        self._margin = model.reach / 2
        self._lowest, self._highest = min(reachable) - self._margin, max(reachable) + self._margin
        if model.predictor.integrating:
            self._lowest, self._highest = min(self._setpoints) - model.reach, max(self._setpoints) + model.reach
        low, high = recipe.ranges[OUTLET]
        self._readable = -math.inf if low is None else low, math.inf if high is None else high
        self._given = self._setpoint_when_named = math.nan
        self.brand_key = BRAND  # in the readings
        self.brand, self.setpoint = 0, self._setpoints[0]
        self.brand_alarm = self.setpoint_alarm = OK

    def take(self, setpoint: float, readings: Mapping[str, Any], outlet: float) -> None:
        if setpoint == self._given or self._is_plausible(setpoint, outlet):
            self._given, self.setpoint_alarm = setpoint, OK
        else:
            self.setpoint_alarm = MISSING if math.isnan(setpoint) else OUT_OF_RANGE
        self.brand_alarm = self._take_brand(readings[self.brand_key]) if self.brand_key in readings else OK
        self.setpoint = self._setpoints[self.brand] if math.isnan(self._given) else self._given

    def _is_plausible(self, setpoint: float, outlet: float) -> bool:
        if not self._readable[0] <= setpoint <= self._readable[1]:
            return False
        return self._lowest <= setpoint <= self._highest or abs(setpoint - outlet) <= self._margin

    def _take_brand(self, brand: Any) -> int:
        """Without a known name the last brand stays, until a new setpoint shows that another is nearer."""
        text = str(brand).rstrip("\0").strip().casefold()
        index = self._names.get(text, self._names.get(text.removesuffix(".0")))
        if index is not None:
            self.brand, self._setpoint_when_named = index, self.setpoint if math.isnan(self._given) else self._given
            return OK
        if text in _BLANK and math.isnan(self._setpoint_when_named):
            return OK  # this line names no brands
        if self._given != self._setpoint_when_named:
            for index, setpoint in enumerate(self._setpoints):
                if abs(setpoint - self._given) < abs(self._setpoints[self.brand] - self._given):
                    self.brand = index
        return MISSING if text in _BLANK else UNKNOWN_BRAND
