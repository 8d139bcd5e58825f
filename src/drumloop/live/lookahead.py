"""The prediction that `replay` scores, made as the samples come."""

import math

import numpy as np

from drumloop.arrays import Floats
from drumloop.engine import bind
from drumloop.models.assemble import running_model
from drumloop.models.predictor import Predictor
from drumloop.training.ahead import Offset, dead_time_steps, offset_rate, predict_rows


class Lookahead:
    """`ahead` is for one dead time from now. `predicted` is what was said of the latest period, that long ago."""

    def __init__(self, predictor: Predictor, samples_per_period: int) -> None:
        paths = [brand.paths[0] for brand in predictor.brands.values()]
        self._steps = [dead_time_steps(path, predictor.period) for path in paths]
        self._rates = [offset_rate(path, predictor.period) for path in paths]
        self._model, self._samples = running_model(predictor, max(self._steps)), samples_per_period
        self._means = np.zeros(1 + len(predictor.inputs))  # the outlet, then the inputs
        self._rate, self._restart = np.zeros(1), np.zeros(1, dtype=bool)
        self._free, self._ahead = np.zeros((2, 1))
        offset = Offset.records()
        self._row = self._model, offset, self._means[None, 1:], self._means[:1], self._rate, self._restart
        self._predict = bind(predict_rows, *self._row, 0, 0, self._free, self._ahead)
        self.reset()

    def reset(self) -> None:
        self._totals, self._counts = np.zeros((2, len(self._means)))
        self._due: dict[int, float] = {}
        self._taken = 0
        self.ahead = self.predicted = self.error = math.nan

    def step(self, values: Floats, brand: int) -> None:
        """`values` is the outlet, then the inputs. One that is NaN stays as it was; it starts once none is."""
        known, first = np.isfinite(values), not self._taken
        if first and not known.all():
            return
        self._totals += np.where(known, values, 0.0)
        self._counts += known
        period, within = divmod(self._taken, self._samples)
        self._taken += 1
        if within:
            return
        np.divide(self._totals, self._counts, out=self._means, where=self._counts > 0)
        measured = float(self._means[0]) if self._counts[0] else math.nan
        self._totals[:] = self._counts[:] = 0
        self._rate[0] = 0.0 if math.isnan(measured) else self._rates[brand]
        self._restart[0] = first
        self._predict(*self._row, brand, self._steps[brand], self._free, self._ahead)
        self._due[period + self._steps[brand]] = self.ahead = self._ahead.item()
        self.predicted = self._due.pop(period, math.nan)
        self.error = self.predicted - measured
