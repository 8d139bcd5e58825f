"""The predictor: all that is learnt from a log, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from drumloop.arrays import Floats
from drumloop.engine import law
from drumloop.errors import InputError, suggest
from drumloop.models.elman import Network
from drumloop.models.evidence import Evidence
from drumloop.models.path import ProcessPath

if TYPE_CHECKING:
    from drumloop.models.elman_module import Elman

SLOWEST, FASTEST = 1.5, 0.7  # transit times, against the nominal one, beyond which delays stretch no further


@dataclass(frozen=True)
class Transit:
    """How every delay changes with the throughput: by `slower` or `faster` seconds per unit of `nominal / flow - 1`."""

    slower: float = 0.0
    faster: float = 0.0
    delay: float = 0.0  # from the throughput's reading to its effect on the delays


@law
def transit_change(flow: Any, nominal: float) -> Any:
    """`nominal / flow - 1`, within the range over which delays stretch."""
    return np.maximum(nominal / np.maximum(flow, nominal / SLOWEST), FASTEST) - 1


@dataclass(frozen=True)
class BrandModel:
    """`outlet`, plus a path per input about its `nominal` value, plus a network through the valve's lags.

    Where the paths integrate, the outlet stands still at the `nominal` inputs, and a free run starts from `outlet`.
    """

    outlet: float
    nominal: tuple[float, ...]
    paths: tuple[ProcessPath, ...]  # the valve's first
    transit: Transit = Transit()
    network: Network | None = None
    identified: Evidence | None = None


@dataclass(frozen=True)
class SignalStatistics:
    """A healthy signal as the log showed it."""

    low: float
    high: float
    spread: float
    correlation_time: float
    noise: float
    resolution: float
    jump: float  # the standard deviation of the change from one sample to the next
    repeats: int  # how many samples in a row are still commonly equal


@dataclass(frozen=True)
class Predictor:
    """A model of the outlet per brand. It steps once a `period`, on the means of its inputs."""

    inputs: tuple[str, ...]  # the valve, then the measured disturbances
    period: float
    sample_time: float
    brands: Mapping[str, BrandModel]
    statistics: Mapping[str, SignalStatistics] = field(default_factory=dict)  # of the inputs and the outlet
    backup: tuple[tuple[float, ...], ...] = ()  # row i estimates disturbance i from the other disturbances
    provenance: Mapping[str, Any] = field(default_factory=dict)

    @property
    def first(self) -> BrandModel:
        return next(iter(self.brands.values()))

    @property
    def integrating(self) -> bool:
        """If one path integrates, all do."""
        return self.first.paths[0].integrating

    @property
    def has_network(self) -> bool:
        return any(brand.network is not None for brand in self.brands.values())

    def to_torch(self, brand: str | None = None) -> "Elman":
        """A copy of a brand's network as a `torch.nn.Module`; by default, of the first brand's."""
        from drumloop.models.elman_module import Elman

        brand = brand or next(iter(self.brands))
        if brand not in self.brands:
            raise InputError(f"The predictor has no brand {brand!r}. {suggest(brand, self.brands)}")
        if (network := self.brands[brand].network) is None:
            raise InputError(f"Brand {brand} has no network, since none did better than its paths.")
        return Elman(network)

    def without_network(self) -> "Predictor":
        return replace(self, brands={name: replace(brand, network=None) for name, brand in self.brands.items()})

    def valve_only(self) -> "Predictor":
        """What a controller that reads no disturbance can use."""
        brands = {
            name: BrandModel(brand.outlet, brand.nominal[:1], brand.paths[:1], identified=brand.identified)
            for name, brand in self.brands.items()
        }
        return replace(self, inputs=self.inputs[:1], brands=brands, backup=())

    @property
    def averaging_delay(self) -> float:
        """A period's mean outlet is half a period old, less half a sample."""
        return (self.period - self.sample_time) / 2

    def poles(self, brand: BrandModel) -> Floats:
        """Of each path's slower lag."""
        return np.array([path.sampled_poles(self.period)[0] for path in brand.paths])

    def second_poles(self, brand: BrandModel) -> Floats:
        return np.array([path.sampled_poles(self.period)[1] for path in brand.paths])

    def lags(self, brand: BrandModel) -> Floats:
        """Each path's delay in periods."""
        return np.array([path.sampled_lag(self.period, self.averaging_delay) for path in brand.paths])
