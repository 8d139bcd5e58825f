"""The head trim: extra valve for the first leaf of a batch, learnt from how earlier heads came out.

Thin leaf, a cold drum and a water loop that starts from rest make every head miss in much the same way. A model of
steady running knows none of that, and feedback comes too late for it.
"""

from typing import NamedTuple

from drumloop.arrays import Floats, Records
from drumloop.control.observer import Observer
from drumloop.engine import State, block
from drumloop.models.dynamics import clamp

FADING = 0.5  # response times: the trim's time constant
EMPTIED = 0.9  # after a shorter break the drum still holds leaf, and its outlet shows no head
THICK = 0.5  # of the nominal throughput; under thinner leaf the outlet probe may see the belt
JUDGED_FROM, JUDGED_UNTIL = 1.0, 1.5  # response times after the leaf became thick
SETTLED = 6.0  # response times after which the load that is left is the batch's own
SHOWN = 0.4  # about the share of the trim that shows at the outlet during that time
SLOWEST_LEARNING = 0.2  # the least share of a head's error that the next head makes up for


class HeadState(State):
    size: float  # of the trim on an empty drum, in the outlet's units
    heads: int  # judged so far
    emptiness: float  # a lag of whether the belt is empty
    judging: bool
    age: int  # periods since the leaf became thick
    assumed_load: float  # when the batch began
    total: float  # of the head's errors
    count: int


@block
class HeadTrim(NamedTuple):
    largest: float  # size, and believable error; 0 for no trim
    response_periods: Floats  # per brand
    state: Records[HeadState]

    def valve_trim(self, observer: Observer, error: float, manual: bool) -> float:
        """Once a period. `error` is the setpoint less the latest reading, which the guard does not check in a head."""
        state, empty = self.state[0], observer.state[0].empty
        if not self.largest or manual:
            state.emptiness, state.judging = 0.0, False
            return 0.0
        brand = observer.model.state[0].brand
        state.emptiness += (empty - state.emptiness) / (1 + FADING * self.response_periods[brand])
        if empty:
            state.judging = state.emptiness > EMPTIED
            state.age, state.total, state.count = 0, 0.0, 0
            state.assumed_load = observer.state[0].calm_load
        elif state.emptiness < 1e-3:
            state.emptiness = 0.0
        if state.judging and not empty and observer.state[0].flow > THICK:
            self.judge(error, observer.state[0].calm_load, self.response_periods[brand])
        trim: float = state.emptiness * state.size / observer.estimators[brand].gain
        return trim

    def judge(self, error: float, load: float, response_periods: float) -> None:
        state = self.state[0]
        state.age += 1
        age = state.age / response_periods
        if JUDGED_FROM < age < JUDGED_UNTIL and abs(error) < self.largest:
            state.total += error
            state.count += 1
        if age < SETTLED:
            return
        state.judging = False
        if state.count:
            # What the whole batch is off by is no fault of its head.
            missed = state.total / state.count + load - state.assumed_load
            # Each head has errors of its own too, so even the first is believed only by half.
            state.heads += 1
            share = max(1 / (1 + state.heads), SLOWEST_LEARNING)
            state.size = clamp(state.size + share * missed / SHOWN, -self.largest, self.largest)
