"""The probe guard: which readings can be believed."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from drumloop.arrays import Records
from drumloop.control.settings import GuardSettings
from drumloop.engine import State, block, law
from drumloop.models.predictor import Predictor, SignalStatistics
from drumloop.models.recipe import OUTLET, Recipe
from drumloop.models.status import FROZEN, MISSING, OK, OUT_OF_RANGE, SPIKE

NEVER = 1 << 60
LARGEST_READING = 1e20  # historians write garbage above this
FALSE_FREEZE = 1e-9  # the chance that a healthy sample completes a run that counts as frozen
JUMP_SIGMAS = 7.0
MOVING_PERIODS = 4  # after which a noise-free outlet counts as on the move
STOPPED_DEAD = 5  # the equal samples that then make it frozen
_UNKNOWN = SignalStatistics(-math.inf, math.inf, math.inf, math.inf, 0.0, 0.0, math.inf, 0)


@law
def repeats_until_frozen(noise: float, resolution: float) -> int:
    """How many equal readings noise cannot explain, with the true value in the middle of a rounding step."""
    variance = max(noise**2 - resolution**2 / 12, noise**2 / 4)
    same = math.erf(resolution / math.sqrt(8 * variance))
    return math.ceil(math.log(FALSE_FREEZE) / math.log(min(max(same, 1e-2), 1 - 1e-9)))


class ProbeState(State):
    low: float
    high: float
    jump: float  # the largest believable change in a sample
    rest: float  # this and the next bound the levels that a jump may lead to
    reach: float = math.inf
    patience: int  # readings far from the accepted level, after which they are the new level
    noise: float
    finest: float  # a smaller change tells nothing of the resolution
    smallest_change: float = math.inf
    least_repeats: int
    noise_limit: int  # the repeats that noise cannot explain
    repeat_limit: int  # those that count as frozen now
    repeats: int
    previous: float = math.nan
    accepted: float = math.nan
    suspects: int
    settled: bool
    alarm: int
    alarm_left: int
    total: float  # of the period's believable readings
    count: int
    # The rest are the outlet's, for `watch_motion`.
    least_motion: float
    unseen_move: float
    grace: int
    modelled: float = math.nan
    period_end: float = math.nan
    overdue: int
    moving: int


@block
class Guard(NamedTuple):
    probes: Records[ProbeState]  # the outlet first
    spike_alarm: int  # samples for which a spike's alarm stays up

    def check(self, index: int, reading: float) -> int:
        """Add a believable reading to the period's total, and return the probe's alarm."""
        probe = self.probes[index]
        change = abs(reading - probe.previous)
        probe.previous = reading
        probe.repeats = repeats = (probe.repeats + 1) * (change == 0)
        is_plain = (probe.low <= reading) & (reading <= probe.high) & (repeats < probe.repeat_limit)
        is_finer = (probe.finest <= change) & (change < probe.smallest_change)
        # One test passes a healthy probe, since this runs for every reading of every run.
        if is_finer | (not is_plain & (change <= probe.jump) & probe.settled):
            if is_finer:
                # The smallest change tells the resolution, which may be coarser today than it was in the log.
                probe.smallest_change = 0.9 * change
                probe.noise_limit = max(repeats_until_frozen(probe.noise, change), probe.least_repeats)
                probe.repeat_limit = probe.noise_limit
            return self.examine(index, reading, change)
        probe.accepted = reading
        probe.total += reading
        probe.count += 1
        return OK

    def examine(self, index: int, reading: float, change: float) -> int:
        probe = self.probes[index]
        probe.alarm_left -= 1
        alarm = SPIKE if probe.alarm_left > 0 else OK
        probe.settled = False
        if not probe.low <= reading <= probe.high:
            alarm = MISSING if math.isnan(reading) else OUT_OF_RANGE
        elif probe.repeats >= probe.repeat_limit:
            alarm = FROZEN
            if index and not self.has_shown_noise(index):  # a constant that stands in for a probe does no harm
                probe.total += reading
                probe.count += 1
        elif abs(reading - probe.accepted) > probe.jump and not self.persists(index, change):
            # Disturbances do step, so theirs is a spike only if it goes away again. The outlet never steps.
            if index == 0:
                probe.alarm_left, alarm = self.spike_alarm, SPIKE
        else:
            if probe.suspects and abs(reading - probe.accepted) <= probe.jump < change:
                probe.alarm_left, alarm = self.spike_alarm, SPIKE
            probe.suspects, probe.settled, probe.accepted = 0, alarm == OK, reading
            probe.total += reading
            probe.count += 1
        probe.alarm = alarm
        return alarm

    def has_shown_noise(self, index: int) -> bool:
        probe = self.probes[index]
        return probe.smallest_change <= 4 * probe.noise

    def persists(self, index: int, change: float) -> bool:
        """Count one more reading far from the accepted level, and say whether it is the new level."""
        probe = self.probes[index]
        probe.suspects += 1
        # A noisy probe that jumps and then stands still is on its way to being found frozen.
        is_alive = change != 0 or not self.has_shown_noise(index)
        is_credible = abs(probe.previous - probe.rest) <= probe.reach
        return is_alive and is_credible and probe.suspects > probe.patience * (1 if change <= probe.jump else 2)

    def watch_motion(self, modelled: float) -> None:
        """Once a period, since an outlet with little or no noise does repeat at rest.

        It is frozen if it stops dead, which its lag forbids, or if it stands still long after the model has moved on.
        """
        probe = self.probes[0]
        if probe.unseen_move == math.inf:
            return
        change, probe.period_end = abs(probe.previous - probe.period_end), probe.previous
        probe.moving = probe.moving + 1 if change > probe.least_motion and not probe.repeats else 0
        if change == 0 and probe.repeats:
            probe.overdue += abs(modelled - probe.modelled) > probe.unseen_move
            if probe.overdue > probe.grace:
                probe.repeat_limit = min(probe.repeat_limit, probe.repeats)
            return
        if probe.overdue or not probe.repeats:
            probe.repeat_limit = STOPPED_DEAD if probe.moving >= MOVING_PERIODS else probe.noise_limit
        probe.modelled, probe.overdue = modelled, 0

    def ignore(self, index: int) -> None:
        """Pass over a probe that has nothing to read."""
        probe = self.probes[index]
        probe.accepted = probe.previous = math.nan
        probe.alarm = OK


def build_guard(settings: GuardSettings, predictor: Predictor, recipe: Recipe, samples_per_period: int) -> Guard:
    names = (OUTLET, *predictor.inputs[1:])
    known = [predictor.statistics.get(name, _UNKNOWN) if settings.enabled else _UNKNOWN for name in names]
    ranges = [_range(name, one, predictor, recipe, settings) for name, one in zip(names, known, strict=True)]
    # Without noise a steady signal does repeat, so no count of repeats tells it from a frozen one.
    least_repeats = [3 * one.repeats if one.noise else NEVER for one in known]
    repeat_limits = [
        max(repeats_until_frozen(one.noise, max(one.resolution, 2 * one.noise)), least) if one.noise else NEVER
        for one, least in zip(known, least_repeats, strict=True)
    ]
    finest = [max(0.5 * one.resolution, 1e-3 * one.noise) if one.noise else math.inf for one in known]
    outlet, paths, unseen_move = known[0], [brand.paths[0] for brand in predictor.brands.values()], math.inf
    if settings.frozen_after and settings.enabled:
        repeat_limits[0], finest[0] = min(math.ceil(settings.frozen_after / recipe.sample_time), NEVER), math.inf
    elif outlet is not _UNKNOWN:
        unseen_move = recipe.band + 2 * outlet.resolution
    is_exact, lag = (
        not (outlet.noise or outlet.resolution),
        min(max(one.time_constant, one.second_time_constant) for one in paths),
    )
    probes = ProbeState.records(
        len(names),
        low=[low for low, _ in ranges],
        high=[high for _, high in ranges],
        jump=_jumps(known, predictor, recipe, settings),
        patience=[max(2 * samples_per_period, 3), *[2] * (len(names) - 1)],
        noise=[one.noise for one in known],
        finest=finest,
        least_repeats=least_repeats,
        noise_limit=repeat_limits,
        repeat_limit=repeat_limits,
        least_motion=1e-4 * outlet.jump if is_exact and lag > predictor.period / 4 else math.inf,
        unseen_move=unseen_move,
        grace=math.ceil(max(one.delay for one in paths) / predictor.period / 2) + 1,  # the true delay may be longer
    )
    # An outlet that leaps beyond all that the valve could undo is a probe that reads the bare belt, or has failed.
    setpoints = [brand.setpoint for brand in recipe.brands.values()]
    probes[0].rest = (min(setpoints) + max(setpoints)) / 2
    probes[0].reach = max(setpoints) - probes[0].rest + max(map(recipe.reach, paths))
    return Guard(probes, spike_alarm=6 * samples_per_period)


def _range(
    name: str, seen: SignalStatistics, predictor: Predictor, recipe: Recipe, settings: GuardSettings
) -> tuple[float, float]:
    """The probe's stated range, or else far beyond what the log showed and the valve could make up for."""
    index = 0 if name == OUTLET else predictor.inputs.index(name)
    valve, gain = predictor.first.paths[0], abs(predictor.first.paths[index].gain)
    made_up_for = abs(valve.gain) * recipe.span / gain if gain else math.inf
    reach = recipe.reach(valve) if name == OUTLET else made_up_for
    margin = 3 * (seen.high - seen.low) + reach
    rests = [brand.setpoint if name == OUTLET else brand.nominal[name] for brand in recipe.brands.values()]
    low, high = recipe.ranges[name] if settings.enabled else (None, None)
    return (
        max(min(seen.low, *rests) - margin, -LARGEST_READING) if low is None else low,
        min(max(seen.high, *rests) + margin, LARGEST_READING) if high is None else high,
    )


def _jumps(
    known: Sequence[SignalStatistics], predictor: Predictor, recipe: Recipe, settings: GuardSettings
) -> list[float]:
    jumps = [JUMP_SIGMAS * one.jump + 2 * one.resolution if one.jump else math.inf for one in known]
    paths = [brand.paths[0] for brand in predictor.brands.values()]
    # On top of noise, the outlet may move as fast as a swing of half the valve's span drives it.
    step = recipe.sample_time
    fastest = max(abs(one.gain) * step / (1.0 if one.integrating else max(one.slower, step)) for one in paths)
    jumps[0] = settings.jump if settings.jump and settings.enabled else jumps[0] + fastest * recipe.span / 2
    return jumps
