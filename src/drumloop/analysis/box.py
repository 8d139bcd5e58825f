"""The ranges within which the true valve path may lie."""

import itertools
from dataclasses import asdict, dataclass, replace

import numpy as np

from drumloop.analysis.trust import TIMES, Identified
from drumloop.models.path import ProcessPath
from drumloop.simulation.plant import Plant

Range = tuple[float, float]

GAIN_FACTORS, DELAY_FACTORS = (0.8, 1.2), (0.7, 1.3)  # the drum's proportions
BOX_DELAYS = 9


def spanning(*ranges: Range) -> Range:
    """From the end that is nearest to zero to the one that is farthest."""
    ends = [end for one in ranges for end in one]
    return min(ends, key=abs), max(ends, key=abs)


@dataclass(frozen=True)
class Lags:
    time_constant: Range
    second_time_constant: Range
    response_time: Range  # a bound on the delay plus both lags

    def evened(self, path: ProcessPath) -> ProcessPath:
        """With its lags as near each other as their ranges allow. Of all with that sum, it has the most phase lag."""
        both = path.time_constant + path.second_time_constant
        least = max(self.second_time_constant[0], both - self.time_constant[1])
        most = min(self.second_time_constant[1], both - self.time_constant[0])
        second = max(min(max(both / 2, least), most), 0.0)
        return replace(path, time_constant=both - second, second_time_constant=second)


@dataclass(frozen=True)
class Box:
    gain: Range  # the weaker end first
    delay: Range
    lags: Lags | None = None  # without them, the lags are taken as known

    @classmethod
    def around(cls, plant: Plant, brand: str, identified: Identified | None = None) -> "Box":
        """On a drum, all that its brands and flows span. On any other plant, the same proportions about the brand.

        Either grows to hold the intervals of a model that was identified.
        """
        path = plant.brands[brand].path
        if plant.kind == "drum":
            gains = [*(one.gain for one in plant.brands.values()), *(plant.first.gain * one for one in GAIN_FACTORS)]
            usual = cls((min(gains, key=abs), max(gains, key=abs)), (plant.transport.low, plant.transport.high))
        else:
            (weak, strong), (short, long) = GAIN_FACTORS, DELAY_FACTORS
            usual = cls((path.gain * weak, path.gain * strong), (path.delay * short, path.delay * long))
        if identified is None:
            return usual
        own = cls.of_intervals(path, identified)
        return own.with_ranges(spanning(own.gain, usual.gain), spanning(own.delay, usual.delay))

    @classmethod
    def of_intervals(cls, path: ProcessPath, identified: Identified, widening: float = 1.0) -> "Box":
        """A gain or a lag is widened downwards by its ratio, so that widening alone never takes it to zero."""

        def of_lag(name: str) -> Range:
            lag, interval = getattr(path, name), identified.seconds(name)
            shortest = lag * (1 - interval / lag) ** widening if interval < lag else 0.0
            return shortest, lag + widening * interval

        def about(time: float, interval: float) -> Range:
            return max(time - widening * interval, 0.0), time + widening * interval

        first = of_lag("time_constant")
        second = (0.0, 0.0) if path.integrating else of_lag("second_time_constant")
        delay = about(path.delay, identified.seconds("delay"))
        # The bound on the sum must let each part reach the ends of its own interval.
        lows, highs = np.transpose([first, second, delay])
        widest = float((highs - lows).max())
        shortest, longest = about(path.response_time, identified.seconds("response_time") or widest)
        sums = min(shortest, float(highs.sum()) - widest), max(longest, float(lows.sum()) + widest)
        weak, strong = identified.gain_factors(widening)
        return cls((path.gain * weak, path.gain * strong), delay, Lags(first, second, sums))

    def with_ranges(self, gain: Range | None, delay: Range | None) -> "Box":
        """The bound on the sum moves with the ends of the delay."""
        gain, delay, lags = gain or self.gain, delay or self.delay, self.lags
        if lags is not None:
            shortest, longest = lags.response_time
            sums = shortest + min(delay[0] - self.delay[0], 0.0), longest + max(delay[1] - self.delay[1], 0.0)
            lags = replace(lags, response_time=sums)
        return Box(gain, delay, lags)

    @property
    def weakest(self) -> float:
        """The weaker gain, as a share of the stronger."""
        return self.gain[0] / self.gain[1]

    def to_dict(self) -> dict[str, Range]:
        return {"gain": self.gain, "delay": self.delay, **(asdict(self.lags) if self.lags else {})}

    def strong_edge(self, path: ProcessPath) -> list[ProcessPath]:
        """Evenly spaced delays, and the corners. At any other gain a loop is one of these, scaled down."""
        delays = np.linspace(*self.delay, BOX_DELAYS).tolist()
        along = [replace(path, gain=self.gain[1], delay=delay) for delay in delays]
        return list(dict.fromkeys([*along, *self.corners(path)]))

    def corners(self, path: ProcessPath) -> list[ProcessPath]:
        """At the strongest gain, and again with the lags evened out.

        Where the bound on their sum cuts a corner off, the delay and the lags trade places.
        """
        if self.lags is None:
            return [replace(path, gain=self.gain[1], delay=delay) for delay in self.delay]
        ranges = (self.lags.time_constant, self.lags.second_time_constant, self.delay)
        corners = []
        for ends, free in itertools.product(itertools.product(*ranges), range(len(ranges))):
            times = list(ends)
            excess = sum(ends) - float(np.clip(sum(ends), *self.lags.response_time))
            times[free] -= excess
            if ranges[free][0] - 1e-9 <= times[free] <= ranges[free][1] + 1e-9:
                lag, second, delay = (max(time, 0.0) for time in times)
                corners.append(ProcessPath(self.gain[1], lag, delay, second, path.integrating))
        # Rounding merges those that are reached in two ways.
        paths = [*corners, *map(self.lags.evened, corners)]
        return list({tuple(round(getattr(one, name), 9) for name in TIMES): one for one in paths}.values())
