"""A log as the fits take it, and a predictor of what was fitted to it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drumloop.arrays import Floats
from drumloop.identification.path_fit import PathFit
from drumloop.identification.paths import fit_first_order
from drumloop.identification.rows import NOISE_ORDER, Rows, Stretch
from drumloop.identification.statistics import describe_signal, fit_backup
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import BrandModel, Predictor
from drumloop.models.recipe import OUTLET, throughput_index

SEARCHED_PERIODS = 60  # how far back a delay is looked for
WARM_UP = 3 * NOISE_ORDER  # rows


def samples_per_period(path: ProcessPath, sample_time: float) -> int:
    """About eight periods to a dead time, and no more than forty to the slower lag."""
    lag = max(path.time_constant, path.second_time_constant)
    return max(round(max(path.delay / 8, lag / 40) / sample_time), 1)


@dataclass(frozen=True)
class Dataset:
    inputs: tuple[str, ...]
    stretches: Sequence[Stretch]
    sample_time: float

    @property
    def brands(self) -> list[str]:
        return list(dict.fromkeys(stretch.brand for stretch in self.stretches))

    def of_brand(self, brand: str) -> list[Stretch]:
        return [stretch for stretch in self.stretches if stretch.brand == brand]

    def length(self, brand: str) -> int:
        return sum(len(stretch.outlet) for stretch in self.of_brand(brand))

    def setpoint_range(self, brand: str) -> float:
        """The most that the setpoint moves within a stretch."""
        return max((float(np.ptp(one.setpoint)) for one in self.of_brand(brand) if one.setpoint is not None), default=0)

    def all_rows(self, brand: str, samples: int, lead_in: bool = False) -> Rows:
        """Means of `samples` samples. With `lead_in`, each stretch opens with a row for its past:
        its first readings, and the valve before."""
        stretches = self.of_brand(brand)
        parts = [_period_means(stretch, samples, lead_in) for stretch in stretches]
        lengths = [part.shape[1] for part in parts]
        joined = np.concatenate(parts, axis=1)
        first = np.repeat(np.cumsum([0, *lengths[:-1]]), lengths)
        periods = np.arange(len(first)) - first + (0 if lead_in else 1)
        position = np.repeat([stretch.start for stretch in stretches], lengths) + samples * periods
        period = round(samples * self.sample_time, 12)
        weight = np.where(joined[0] > joined[0].mean() / 2, 1.0, 0.0)
        throughput = throughput_index(self.inputs)
        return Rows(joined[2:], joined[1], first, weight, period, self.sample_time, position, throughput)

    def rows(self, brand: str, samples: int) -> Rows:
        """Scored once each stretch's past has faded."""
        return self.all_rows(brand, samples).after(WARM_UP)

    def fit(self, brand: str, samples: int) -> PathFit:
        rows = self.rows(brand, samples)
        return fit_first_order(rows, min(SEARCHED_PERIODS, len(rows) / 4) * rows.period, np.ones(len(rows), dtype=bool))

    def period_from_fit(self, samples: int) -> float:
        """The period that suits the first brand's valve path, as fitted on means of `samples` samples."""
        path = self.fit(self.brands[0], samples).model.paths[0]
        return self.sample_time * samples_per_period(path, self.sample_time)


def _period_means(stretch: Stretch, count: int, lead_in: bool) -> Floats:
    """The share that is known, the outlet, then the inputs. Each reading goes with the valve that came before it."""
    known = np.ones(len(stretch.outlet)) if stretch.known is None else stretch.known
    valve = np.append(stretch.inputs[0, 0] if stretch.before is None else stretch.before, stretch.inputs[0, :-1])
    periods, share = (len(valve) - 1) // count, np.full(count, 1 / count)
    means = np.empty((len(stretch.inputs) + 2, periods + 1))
    for mean, samples in zip(means, (known, stretch.outlet, valve, *stretch.inputs[1:]), strict=True):
        mean[0], mean[1:] = samples[0], samples[1 : periods * count + 1].reshape(periods, count) @ share
    return means if lead_in else means[:, 1:]


def describe(dataset: Dataset, brands: dict[str, BrandModel], samples: int) -> Predictor:
    """A predictor of these models, with the log's statistics and backups."""
    columns = {name: [one.inputs[index] for one in dataset.stretches] for index, name in enumerate(dataset.inputs)}
    columns[OUTLET] = [stretch.outlet for stretch in dataset.stretches]
    deviations = [
        dataset.rows(name, samples).inputs[1:] - np.array(model.nominal)[1:, None] for name, model in brands.items()
    ]
    return Predictor(
        inputs=dataset.inputs,
        period=round(samples * dataset.sample_time, 12),
        sample_time=dataset.sample_time,
        brands=brands,
        statistics={name: describe_signal(parts, dataset.sample_time) for name, parts in columns.items()},
        backup=fit_backup(np.concatenate(deviations, axis=1)),
    )


def learn_paths(dataset: Dataset, period: float) -> Predictor:
    """The linear predictor."""
    samples = max(round(period / dataset.sample_time), 1)
    return describe(dataset, {brand: dataset.fit(brand, samples).model for brand in dataset.brands}, samples)
