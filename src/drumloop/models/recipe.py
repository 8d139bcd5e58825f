"""What a controller may know of a plant without learning it: names, limits and each brand's recipe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from drumloop.models.path import ProcessPath

VALVE = "valve"
OUTLET = "outlet_moist"
THROUGHPUT = "inlet_flow"
BRAND = "brand"
STOPPED_BELOW = 0.25  # of the nominal throughput
_FAR = 50  # response times at full speed, or bands


def throughput_index(inputs: Sequence[str]) -> int:
    """Which of a model's inputs is the throughput. 0, which is the valve's place, means none."""
    return inputs.index(THROUGHPUT) if THROUGHPUT in inputs else 0


@dataclass(frozen=True)
class BrandRecipe:
    setpoint: float
    preset: float
    nominal: Mapping[str, float]


@dataclass(frozen=True)
class Recipe:
    sample_time: float
    band: float
    low: float
    high: float
    rate: float  # the valve's top speed per second; infinite where it has none
    brands: Mapping[str, BrandRecipe]
    ranges: Mapping[str, tuple[float | None, float | None]]  # what each probe can read, the outlet first
    labels: Mapping[str, str]  # the plant's own names for the valve, the outlet, the brand and the signals

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def signals(self) -> tuple[str, ...]:
        """The measured disturbances."""
        return tuple(name for name in self.ranges if name != OUTLET)

    def reach(self, path: ProcessPath) -> float:
        """How far the valve's whole span moves the outlet. An integrator has no end, so its reach is a generous one."""
        if path.integrating:
            return _FAR * max(abs(path.gain) * self.span * path.response_time, self.band)
        return abs(path.gain) * self.span

    def is_valve(self, reading: Any) -> Any:
        """A valve far outside its limits is a failed reading, such as -9999, and not a shut valve.

        Limits that do not reach down to 0 are a working range, which the valve itself can leave by that much.
        """
        margin = 0.1 * (self.high - self.low) + max(self.low, 0.0)
        return (self.low - margin <= reading) & (reading <= self.high + margin)

    def is_stopped(self, throughput: Any) -> Any:
        """Whether a reading, or each of an array of them, shows an empty belt. Far below zero is a probe fault."""
        return abs(throughput) < self._least_throughput

    @cached_property
    def _least_throughput(self) -> float:
        return STOPPED_BELOW * min(brand.nominal[THROUGHPUT] for brand in self.brands.values())
