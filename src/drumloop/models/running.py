"""A predictor as it runs: compiled, with carried state, a blend of brands and a look ahead."""

from typing import Any, NamedTuple

from drumloop.arrays import Floats, Records
from drumloop.engine import State, block, law
from drumloop.models.dynamics import delayed, lagged, ring_slot
from drumloop.models.elman import compiled_cell, fade
from drumloop.models.predictor import transit_change

SETTLING_STEPS = 200


class Tap(State):
    """An input as a network reads it."""

    input: int
    lag: float
    centre: float
    scale: float


class BrandShare(State):
    share: float  # of the blend
    level: float  # the outlet at rest, or an integrator's change per period
    start: float  # where an integrator starts
    slower: float  # this and the next two are a `Transit`, in periods
    faster: float
    transit_lag: float
    flow: float  # the nominal throughput


class PathState(State):
    gain: float
    pole: float
    second_pole: float
    lag: float
    origin: float  # the input at which the path adds nothing
    output: float
    inner: float  # the second lag's output, which drives the first
    ahead: float  # this and the next are those two during a look ahead
    inner_ahead: float


class Lags(State):
    """The outputs of a path's two lags."""

    inner: float
    output: float


@law
def through_lags(lags: Lags, drive: float, pole: float, second_pole: float) -> float:
    """Take both a period on, and give the output."""
    lags.inner = lagged(lags.inner, drive, second_pole)
    lags.output = lagged(lags.output, lags.inner, pole)
    return lags.output


class Blend(State):
    """The brands' values, weighted by their shares."""

    now: int
    brand: int  # the one that the blend moves towards
    level: float
    slower: float
    faster: float
    transit_lag: float
    flow: float
    undelayed: float  # the valve path's output without its dead time
    undelayed_inner: float


@block
class Networks(NamedTuple):
    """Each brand's network, padded to one size. Step 0 is the present, and later steps are the look ahead."""

    taps: Records[Records[Tap]]  # [brand, tap]
    weights: Floats  # [brand, row, unit]
    readout: Floats  # [brand, unit]
    fade_rate: float
    scaled: Floats  # [brand, step, tap]
    hidden: Floats  # [brand, step, unit]
    unfaded: Floats  # [brand, step]
    fade_weight: Floats  # [brand, step]

    def settling_steps(self) -> int:
        return SETTLING_STEPS if self.hidden.shape[2] else 1

    def blend(self, brands: Records[BrandShare], step: int, history: Floats, now: int, shift: float) -> float:
        total = 0.0
        for brand in range(len(brands) if self.hidden.shape[2] else 0):
            if brands[brand].share > 0:
                total += brands[brand].share * self.correction(brand, step, history, now, shift)
        return total

    def correction(self, brand: int, step: int, history: Floats, now: int, shift: float) -> float:
        taps, scaled, readout = self.taps[brand], self.scaled[brand, step], self.readout[brand]
        squared_excess = 0.0
        for index in range(len(taps)):
            tap = taps[index]
            value = (delayed(history[tap.input], now, max(tap.lag + shift, 0.0)) - tap.centre) * tap.scale
            scaled[index] = value
            squared_excess += max(abs(value) - 1, 0.0) ** 2
        hidden = self.hidden[brand, step]
        compiled_cell(scaled, self.hidden[brand, step - 1], self.weights[brand], hidden)
        total: float = readout[len(hidden)]
        for unit in range(len(hidden)):
            total += readout[unit] * hidden[unit]
        fade_weight: float = fade(self.fade_rate, squared_excess)
        self.unfaded[brand, step], self.fade_weight[brand, step] = total, fade_weight
        return fade_weight * total

    def commit(self) -> None:
        for hidden in self.hidden:
            for unit in range(hidden.shape[1]):
                hidden[0, unit] = hidden[1, unit]


@block
class NoNetworks(NamedTuple):
    """In the place of `Networks`, so that a linear controller compiles to a small loop."""

    output: float = 0.0

    def settling_steps(self) -> int:
        return 1

    def blend(self, brands: Records[BrandShare], step: int, history: Floats, now: int, shift: float) -> float:
        return self.output

    def commit(self) -> None:
        pass


@block
class RunningModel(NamedTuple):
    """Inputs are weighted by the brand's gains as they enter, so leaf in the drum keeps the model it met.

    In an `integrating` model the paths give the outlet's change per period.
    """

    brands: Records[BrandShare]
    brand_paths: Records[PathState]  # [brand, input]
    networks: Any  # Networks or NoNetworks
    integrating: bool
    throughput: int  # which input stretches the delays; 0 for none
    blend_rate: float  # per period
    paths: Records[PathState]  # the blend in force
    history: Floats  # [input, ring]
    drive: Floats  # [input, ring]
    shift: Floats  # [step]: what the throughput adds to each delay
    outlet: Floats  # [step]
    state: Records[Blend]

    def select(self, brand: int, rate: float) -> None:
        """Move the blend towards `brand` by `rate`."""
        state, others = self.state[0], 1 - self.brands[brand].share
        kept = max(others - rate, 0.0) / others if others > 1e-9 else 0.0
        state.brand = brand
        state.level = state.slower = state.faster = state.transit_lag = state.flow = 0.0
        for path in self.paths:
            path.gain = path.pole = path.second_pole = path.lag = 0.0
        for index in range(len(self.brands)):
            one = self.brands[index]
            one.share = 1 - kept * others if index == brand else kept * one.share
            state.level += one.share * one.level
            state.slower += one.share * one.slower
            state.faster += one.share * one.faster
            state.transit_lag += one.share * one.transit_lag
            state.flow += one.share * one.flow
            for i in range(len(self.paths)):
                path, own = self.paths[i], self.brand_paths[index, i]
                path.gain += one.share * own.gain
                path.pole += one.share * own.pole
                path.second_pole += one.share * own.second_pole
                path.lag += one.share * own.lag

    def blended(self, by_brand: Floats) -> float:
        total = 0.0
        for brand in range(len(by_brand)):
            total += self.brands[brand].share * by_brand[brand]
        return total

    def enter(self, index: int, step: int, value: float) -> None:
        """Set an input, `step` periods from now."""
        path, state = self.paths[index], self.state[0]
        slot = ring_slot(self.history, state.now + step)
        self.history[index, slot] = value
        self.drive[index, slot] = path.gain * (value - path.origin) + (state.level if index == 0 else 0.0)

    def update(self, inputs: Floats, brand: int, restart: bool) -> float:
        """Take one period's mean inputs and return its outlet. With `restart`, they have stood for ever."""
        state = self.state[0]
        if restart or self.brands[brand].share < 1:
            self.select(brand, 1.0 if restart else self.blend_rate)
        for index in range(len(self.paths)):
            for step in range(self.history.shape[1] if restart else 1):
                self.enter(index, step + 1, inputs[index])
        for _ in range(self.networks.settling_steps() if restart else 1):
            self.run(1, restart)
            for path in self.paths:
                path.output, path.inner = path.ahead, path.inner_ahead
            self.networks.commit()
        state.now += 1
        valve, drive = self.paths[0], self.drive[0, ring_slot(self.drive, state.now)]
        if valve.second_pole and not restart:
            drive = lagged(state.undelayed_inner, drive, valve.second_pole)
        state.undelayed_inner = drive
        state.undelayed = drive if restart else lagged(state.undelayed, drive, valve.pole)
        self.outlet[0] = self.outlet[1]
        present: float = self.outlet[0]
        return present

    def slope(self) -> float:
        """An integrating model's change in the latest period."""
        total = 0.0
        for path in self.paths:
            total += path.output
        return total

    def amend_valve(self, changes: Floats, effect: Lags, undelayed: Lags) -> None:
        """Add a ring of `changes` to the valve's past. They have had this effect, with and without the dead time."""
        for slot in range(len(changes)):
            self.history[0, slot] += changes[slot]
            self.drive[0, slot] += self.paths[0].gain * changes[slot]
        self.paths[0].output += effect.output
        self.paths[0].inner += effect.inner
        self.outlet[0] += effect.output
        self.state[0].undelayed += undelayed.output
        self.state[0].undelayed_inner += undelayed.inner

    def outlet_at(self, step: float) -> float:
        """The latest run's outlet, between its steps."""
        whole = min(int(step), len(self.outlet) - 2)
        between: float = self.outlet[whole] + (step - whole) * (self.outlet[whole + 1] - self.outlet[whole])
        return between

    def look_ahead(self, steps: int) -> None:
        """Fill `outlet[1:]`, with every input as it is now."""
        self.hold(steps)
        self.run(steps, False)

    def hold(self, steps: int) -> None:
        """Expect every input to stay as it is."""
        for index in range(len(self.paths)):
            latest = self.history[index, ring_slot(self.history, self.state[0].now)]
            for step in range(1, steps + 1):
                self.enter(index, step, latest)

    def transit_shift(self, now: int, lag: float) -> float:
        """The periods that the throughput of `lag` periods earlier adds to every delay."""
        if not self.throughput:
            return 0.0
        state = self.state[0]
        change = transit_change(delayed(self.history[self.throughput], now, lag), state.flow)
        shift: float = change * (state.slower if change > 0 else state.faster)
        return shift

    def run(self, steps: int, at_rest: bool) -> None:
        """Fill `outlet[1:]` from the inputs entered so far. The carried state stays as it is."""
        state = self.state[0]
        for path in self.paths:
            path.ahead, path.inner_ahead = path.output, path.inner
        for step in range(1, steps + 1):
            now, outlet = state.now + step, 0.0
            shift = self.transit_shift(now, state.transit_lag)
            correction = self.networks.blend(self.brands, step, self.history, now, shift)
            for index in range(len(self.paths)):
                path = self.paths[index]
                drive = delayed(self.drive[index], now, max(path.lag + shift, 0.0))
                drive += correction if index == 0 else 0.0
                if path.second_pole and not at_rest:
                    drive = lagged(path.inner_ahead, drive, path.second_pole)
                path.inner_ahead = drive
                path.ahead = drive if at_rest else lagged(path.ahead, drive, path.pole)
                outlet += path.ahead
            if self.integrating:
                outlet = self.brands[state.brand].start if at_rest else self.outlet[step - 1] + outlet
            self.shift[step], self.outlet[step] = shift, outlet
