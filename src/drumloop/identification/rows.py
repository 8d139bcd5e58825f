"""What models learn from: unbroken stretches of a log, and their period means end to end."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drumloop.arrays import Flags, Floats, Ints
from drumloop.engine import kernel
from drumloop.models.assemble import free_run
from drumloop.models.predictor import Predictor

NOISE_ORDER = 8
SPAN_ENDS = (16, 32, 64, 128, 256)  # rows back
SPAN_PRICE = 6.0  # the gain in twice the log-likelihood that one more span has to bring
NOISE_FLOOR = 1e-3  # of the residual's variance; without it a quiet probe's fit chases the errors of averaging


@dataclass(frozen=True, eq=False)
class Stretch:
    """Samples of one brand without a gap. The valve in a row is the command given after that row's readings."""

    inputs: Floats  # [input, sample], the valve first
    outlet: Floats
    brand: str = "A"
    known: Flags | None = None  # where the outlet was really read; everywhere by default
    start: int = 0  # its first row in the log
    before: float | None = None  # where the valve rested until then, if that is known
    setpoint: Floats | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Models run through every row, from rest at the start of each stretch, and are scored by `weight`."""

    inputs: Floats  # [input, row]
    outlet: Floats
    first: Ints  # the first row of each row's stretch
    weight: Floats
    period: float
    sample_time: float
    position: Ints  # the log's row at which each period ends
    throughput: int = 0  # the input that stretches the delays; 0 for none
    least_lag: int = 0  # of the valve

    def __len__(self) -> int:
        return len(self.outlet)

    @property
    def averaging_delay(self) -> float:
        return (self.period - self.sample_time) / 2

    @cached_property
    def age(self) -> Ints:
        """Rows since the stretch began."""
        return np.arange(len(self)) - self.first

    @cached_property
    def nominal(self) -> Floats:
        """Each input's mean."""
        return np.asarray(np.average(self.inputs, axis=1, weights=self.weight))

    def stretch_means(self, values: Floats) -> Floats:
        """For each row, the mean over its stretch's scored rows."""
        scored = np.maximum(np.bincount(self.first, self.weight), 1e-300)
        return np.asarray((np.bincount(self.first, values * self.weight) / scored)[self.first])

    def weighted(self, weight: Floats | Flags) -> "Rows":
        return replace(self, weight=self.weight * weight)

    def after(self, rows: float) -> "Rows":
        """Unscored while each stretch's unknown past still shows, and while the noise filter reads a gap."""
        gaps = np.convolve(self.weight == 0, np.ones(NOISE_ORDER + 1))[: len(self)]
        return self.weighted((self.age >= rows) & (gaps == 0))

    def part(self, kept: Flags) -> "Rows":
        """Only these rows. A stretch begins wherever the row before is gone."""
        return self._picked(np.flatnonzero(kept), ((self.age == 0) | ~np.roll(kept, 1))[kept])

    def rested(self, count: int) -> "Rows":
        """With `count` unscored copies of each stretch's first row before it, in which a network can settle."""
        picks = np.repeat(np.arange(len(self)), np.where(self.age == 0, count + 1, 1))
        longer = self._picked(picks, (self.age[picks] == 0) & (np.diff(picks, prepend=-1) > 0))
        return longer.weighted(longer.age >= count)

    def _picked(self, picks: Ints, begins: Flags) -> "Rows":
        first = np.maximum.accumulate(np.where(begins, np.arange(len(begins)), 0))
        columns = {name: getattr(self, name)[picks] for name in ("outlet", "weight", "position")}
        return replace(self, first=first, inputs=np.ascontiguousarray(self.inputs[:, picks]), **columns)

    def liveliest(self, count: int) -> "Rows":
        """The `count` rows in a row in which the scored valve moves most."""
        if len(self) <= count:
            return self
        travel = np.cumsum(np.abs(np.diff(self.inputs[0], prepend=0)) * (self.age > 0) * (self.weight > 0))
        since = np.arange(len(self)) - np.argmax(travel[count:] - travel[:-count])
        return self.part((since >= 0) & (since < count))

    def rms(self, values: Floats) -> float:
        """Over the scored rows."""
        return float(np.sqrt(np.mean(values[self.weight > 0] ** 2)))

    def spread(self, values: Floats) -> float:
        return float(np.std(values[self.weight > 0]))

    def free_run(self, predictor: Predictor, brand: int = 0) -> Floats:
        return free_run(predictor, self.inputs.T, brand, restarts=self.age == 0)

    def aligned(self, index: int, lag: Floats) -> tuple[Floats, Floats]:
        """An input at a lag per row, and its derivative with respect to the lag."""
        return self.delayed(self.inputs[index], lag)

    def delayed(self, signal: Floats, lag: Floats) -> tuple[Floats, Floats]:
        """`aligned`, for any signal."""
        values, slopes = np.empty(len(self)), np.empty(len(self))
        _align(np.ascontiguousarray(signal), self.first, lag, values, slopes)
        return values, slopes

    def lagged(self, drive: Floats, pole: float) -> Floats:
        """Through a first-order lag of unit gain."""
        result = np.empty(len(self))
        _lag(drive, self.first, pole, result)
        return result

    def integrated(self, drive: Floats) -> Floats:
        """The running sum of the change since each stretch began."""
        total = np.cumsum(drive - drive[self.first])
        return np.asarray(total - total[self.first])


@kernel
def _align(source: Floats, first: Ints, lag: Floats, values: Floats, slopes: Floats) -> None:
    for row in range(len(source)):
        back = max(lag[row], 0.0)
        whole = int(back)
        newer, older = source[max(row - whole, first[row])], source[max(row - whole - 1, first[row])]
        values[row], slopes[row] = newer + (back - whole) * (older - newer), older - newer


@kernel
def _lag(drive: Floats, first: Ints, pole: float, result: Floats) -> None:
    state = 0.0
    for row in range(len(drive)):
        result[row] = state = drive[row] if first[row] == row else pole * state + (1 - pole) * drive[row]


def noise_filter(residual: Floats, weight: Floats) -> Floats:
    """The filter that makes a residual white, from an autoregression on the scored rows.

    In closed loop the valve answers the same drift that the model misses, and plain output error then gives a
    gain that is far too low. A whitened error has nothing left for the valve to have known.

    A slow drift beneath a noisy probe shows only in the mean of many rows, and a PI's integral knows that mean. So
    the filter also reads ever longer spans of the more distant past, as far back as that clearly helps.
    """
    count = int(np.count_nonzero(weight))
    order = min(NOISE_ORDER, count // 20)
    edges = [*range(order + 2), *(edge + 1 for edge in SPAN_ENDS if order == NOISE_ORDER and edge < count / 8)]
    sums = np.cumsum(np.append(np.zeros(edges[-1]), residual))
    behind = np.array([sums[edges[-1] - edge : len(sums) - edge] for edge in edges])
    widths = np.diff(edges)
    spans = ((behind[:-1] - behind[1:]) / widths[:, None] * weight)[:, order:]
    moments = spans @ spans.T
    ridged = moments + np.diag((NOISE_FLOOR * moments[0, 0] + 1e-300) / widths)

    def fitted(size: int) -> tuple[float, Floats]:
        shares = np.append(1.0, -np.linalg.solve(ridged[1:size, 1:size], moments[1:size, 0]))
        misfit = count * np.log(shares @ ridged[:size, :size] @ shares) + SPAN_PRICE * size
        return misfit, np.repeat(shares / widths[:size], widths[:size])

    return min(map(fitted, range(order + 1, len(edges))), key=lambda one: one[0])[1]


def whiten(values: Floats, taps: Floats) -> Floats:
    return np.convolve(values, taps)[: len(values)]
