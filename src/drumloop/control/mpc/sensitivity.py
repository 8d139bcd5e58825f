"""How the predicted outlet depends on each planned valve position, by forward differentiation."""

import math
from typing import NamedTuple

from drumloop.arrays import Floats, Ints
from drumloop.engine import block, law
from drumloop.models.elman import add_product
from drumloop.models.running import RunningModel


@law
def moves_read(step: int, lag: float, count: int) -> tuple[int, int, float]:
    """The two planned moves that a delayed read lies between, and the older one's share. Below 0 is the past."""
    whole = int(lag)
    return min(step - 1 - whole, count - 1), min(step - 2 - whole, count - 1), lag - whole


@block
class Sensitivity(NamedTuple):
    outlet: Floats  # [step, move]
    reach: Ints  # [step]: how many moves have had an effect by then
    hidden: Floats  # [2, move, unit]: this step's and the last one's

    def differentiate(self, model: RunningModel) -> None:
        """About the model's latest run."""
        valve, count = model.paths[0], self.outlet.shape[1]
        for step in range(1, len(self.outlet)):
            row = self.outlet[step]
            for move in range(count):
                row[move] = 0.0
            newer, older, share = moves_read(step, max(valve.lag + model.shift[step], 0.0), count)
            if newer >= 0:
                row[newer] += valve.gain * (1 - share)
            if older >= 0:
                row[older] += valve.gain * share
            self.reach[step] = newer + 1
        for brand in range(len(model.brands) if self.hidden.shape[2] else 0):
            if model.brands[brand].share > 0:
                self.add_network(model, brand)
        self.through_lag(valve.pole)
        if valve.second_pole:
            self.through_lag(valve.second_pole)

    def through_lag(self, pole: float) -> None:
        for step in range(1, len(self.outlet)):
            self.reach[step] = max(self.reach[step], self.reach[step - 1])
            row, before = self.outlet[step], self.outlet[step - 1]
            for move in range(self.reach[step]):
                row[move] += pole * (before[move] - row[move])

    def add_network(self, model: RunningModel, brand: int) -> None:
        networks, count, units = model.networks, self.hidden.shape[1], self.hidden.shape[2]
        taps, weights, readout = networks.taps[brand], networks.weights[brand], networks.readout[brand]
        share, reach = model.brands[brand].share, 0
        for step in range(1, len(self.outlet)):
            now, before, row = self.hidden[step & 1], self.hidden[1 - (step & 1)], self.outlet[step]
            fade_weight, hidden, carried = networks.fade_weight[brand, step], networks.hidden[brand, step], reach
            for tap in taps:
                if tap.input == 0:
                    reach = max(reach, moves_read(step, max(tap.lag + model.shift[step], 0.0), count)[0] + 1)
            for move in range(reach):
                for unit in range(units):
                    now[move, unit] = 0.0
                if move < carried:
                    add_product(now[move], before[move], weights[len(taps) :])
            for index in range(len(taps)):
                if taps[index].input != 0:
                    continue
                newer, older, part = moves_read(step, max(taps[index].lag + model.shift[step], 0.0), count)
                scaled = networks.scaled[brand, step, index]
                excess = math.copysign(max(abs(scaled) - 1, 0.0), scaled)
                fading = -2 * networks.fade_rate * excess * fade_weight**2 * networks.unfaded[brand, step]
                for move, slope in ((newer, (1 - part) * taps[index].scale), (older, part * taps[index].scale)):
                    if move >= 0:
                        row[move] += share * fading * slope
                        for unit in range(units):
                            now[move, unit] += weights[index, unit] * slope
            for move in range(reach):
                total, slopes = 0.0, now[move]
                for unit in range(units):
                    slopes[unit] *= 1 - hidden[unit] ** 2
                    total += readout[unit] * slopes[unit]
                row[move] += share * fade_weight * total
            self.reach[step] = max(self.reach[step], reach)
