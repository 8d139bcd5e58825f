"""What one controller knows: its settings, the recipe, and the predictor matched to both."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drumloop.control.design import SampledPath, balance_gains, kalman_gains
from drumloop.control.guard import build_guard
from drumloop.control.head_trim import HeadState, HeadTrim
from drumloop.control.observer import Estimator, Observer, ObserverState, SignalState
from drumloop.control.settings import ControllerSettings, WithHeadTrim
from drumloop.control.two_stage_pid import SHARP_FILTER_RATIO
from drumloop.errors import InputError, suggest
from drumloop.models.assemble import running_model, steady_outlet
from drumloop.models.predictor import Predictor
from drumloop.models.recipe import OUTLET, Recipe, throughput_index

MAX_DELAY_PERIODS = 2000
MOST_MOVES = 400  # periods that a horizon may reach past the delay
LONGEST_FILTER = 10  # response times
MEMORY = 20  # response times over which a brand's load is averaged for its next batch
LARGEST_HEAD_TRIM = 6  # bands
LEAST_FLOW = 0.9  # of nominal, where the water follows the leaf
NOISY = 0.004  # a sample's noise over what the valve's whole span does
VALVE_NOISE = 0.02  # of the span, as a standard deviation
FALLBACK_DRIFT = 0.3  # for an estimator that only stands in for a failed probe


@dataclass(frozen=True)
class ControllerModel:
    settings: ControllerSettings
    recipe: Recipe
    learnt: Predictor

    def refuse(self, problem: str) -> InputError:
        return InputError(f"controller {self.settings.name}: {problem}")

    @cached_property
    def period(self) -> float:
        sample_time = self.recipe.sample_time
        networked = self.settings.uses_network and self.learnt.has_network
        wanted = min(self.learnt.period, self._quick_period())
        nearest = sample_time * max(round(wanted / sample_time), 1)
        period = self.settings.period or (self.learnt.period if networked else nearest)
        if networked and not math.isclose(period, self.learnt.period, rel_tol=1e-6):
            raise self.refuse(
                f"period is {period:g} s, and the predictor was trained at {self.learnt.period:g} s. "
                "Leave period out, or train again at that period."
            )
        if not math.isclose(period, sample_time * round(period / sample_time), rel_tol=1e-6):
            raise self.refuse(f"period ({period:g} s) must be a whole number of the plant's {sample_time:g} s samples.")
        slowest = max(brand.paths[0].response_time for brand in self.learnt.brands.values())
        if slowest < sample_time and not self.learnt.integrating and self.learnt.sample_time < sample_time / 2:
            raise self.refuse(
                f"the predictor's response is over in {slowest:.2g} s, and the plant's samples are {sample_time:g} s "
                "apart. Use the plant identified from the same log."
            )
        if slowest > MAX_DELAY_PERIODS * period:
            raise self.refuse(
                f"period ({period:g} s) is too short. Make it {slowest / MAX_DELAY_PERIODS:.2g} s or more."
            )
        return period

    def _quick_period(self) -> float:
        """With two stages the error grows as the dead time's square or cube, and a period adds to the dead time."""
        paths = [brand.paths[0] for brand in self.learnt.brands.values()]
        if not self.settings.acts_often or all(path.model == "first-order" for path in paths):
            return math.inf
        # Where the dead time outlasts the lags and the probe is noisy, acting more often only wears the valve.
        noise = getattr(self.learnt.statistics.get(OUTLET), "noise", 0.0)
        if all(path.delay > path.slower and noise > NOISY * self.recipe.reach(path) for path in paths):
            return math.inf
        unavoidable = min(path.delay + path.faster / SHARP_FILTER_RATIO for path in paths)
        return max(unavoidable / 32, max(path.response_time for path in paths) / 1000)

    @property
    def samples_per_period(self) -> int:
        return round(self.period / self.recipe.sample_time)

    @cached_property
    def limits(self) -> tuple[float, float]:
        settings, recipe = self.settings, self.recipe
        low = recipe.low if settings.low is None else max(settings.low, recipe.low)
        high = recipe.high if settings.high is None else min(settings.high, recipe.high)
        if low >= high:
            raise self.refuse(f"low and high leave no room within the valve's {recipe.low:g} to {recipe.high:g}.")
        return low, high

    @property
    def presets(self) -> list[float]:
        return [brand.preset for brand in self.recipe.brands.values()]

    @cached_property
    def predictor(self) -> Predictor:
        """A model for each of the recipe's brands, resting on that brand's setpoint at its preset.

        A brand that the log did not hold gets the first one's dynamics.
        """
        learnt = self.learnt if self.settings.reads_disturbances else self.learnt.valve_only()
        for name in learnt.inputs[1:]:
            if name not in self.recipe.signals:
                raise self.refuse(
                    f"the predictor reads {name!r}, which the plant lacks. Use the plant identified from the same log."
                )
        learnt = learnt if self.settings.uses_network else learnt.without_network()
        brands = {name: learnt.brands.get(name, learnt.first) for name in self.recipe.brands}
        matched = replace(learnt, brands=brands, period=self.period, sample_time=self.recipe.sample_time)
        if matched.integrating:
            rests = zip(brands.items(), self._rests(matched), self.recipe.brands.values(), strict=True)
            balanced = {
                name: replace(brand, nominal=tuple(rest), outlet=recipe.setpoint)
                for (name, brand), rest, recipe in rests
            }
            return replace(matched, brands=balanced)
        misses = [
            recipe.setpoint - steady_outlet(matched, self._rests(matched)[index], index)
            for index, recipe in enumerate(self.recipe.brands.values())
        ]
        anchored = {
            name: replace(brand, outlet=brand.outlet + miss)
            for (name, brand), miss in zip(brands.items(), misses, strict=True)
        }
        return replace(matched, brands=anchored)

    def _rests(self, predictor: Predictor) -> list[list[float]]:
        names = predictor.inputs[1:]
        return [[one.preset, *(one.nominal[name] for name in names)] for one in self.recipe.brands.values()]

    @cached_property
    def paths(self) -> list[SampledPath]:
        """Each brand's valve path."""
        predictor = self.predictor
        return [
            SampledPath.of(one.paths[0], self.period, predictor.averaging_delay) for one in predictor.brands.values()
        ]

    @property
    def reach(self) -> float:
        """How far the valve's whole span moves the outlet, on the brand with the largest gain."""
        return max(self.recipe.reach(brand.paths[0]) for brand in self.predictor.brands.values())

    @property
    def response_time(self) -> float:
        """The slowest brand's delay plus lags. An integrator may have neither, and then its sampling sets the pace."""
        slowest = max(brand.paths[0].response_time for brand in self.predictor.brands.values())
        return max(slowest, 5 * self.period) if self.predictor.integrating else slowest

    @property
    def most_noise_gain(self) -> float:
        """How much a controller may amplify the noise of a period's mean outlet."""
        seen = self.predictor.statistics.get(OUTLET)
        noise = max(seen.noise / math.sqrt(self.samples_per_period), seen.resolution / math.sqrt(12)) if seen else 0.0
        return VALVE_NOISE * self.recipe.span / noise if noise else math.inf

    @property
    def throughput(self) -> int:
        return throughput_index(self.predictor.inputs)

    @property
    def least_flow(self) -> float:
        """Water from a plain valve spreads over the leaf, so the flow's path is at least as strong as all of it.

        A weaker path shows that the water follows the leaf. It is then a small remainder, which says nothing of the
        thin leaf of a head or a tail.
        """
        if not (self.throughput and isinstance(self.settings, WithHeadTrim)) or self.predictor.integrating:
            return -math.inf
        excess = [
            abs(brand.paths[self.throughput].gain * rest[self.throughput]) - abs(brand.paths[0].gain * rest[0])
            for brand, rest in zip(self.predictor.brands.values(), self._rests(self.predictor), strict=True)
        ]
        return LEAST_FLOW if np.median(excess) < 0 else -math.inf

    def resting_gains(self, flow: float = 1.0) -> list[float]:
        """Each brand's steady gain about its preset, network included, at this share of its nominal throughput."""
        rests, step = np.array(self._rests(self.predictor)), self.recipe.span / 25
        rests[:, self.throughput] *= flow if self.throughput else 1.0
        return [
            (
                steady_outlet(self.predictor, [valve + step, *rest], brand)
                - steady_outlet(self.predictor, [valve - step, *rest], brand)
            )
            / (2 * step)
            for brand, (valve, *rest) in enumerate(rests.tolist())
        ]

    @cached_property
    def nominal_gains(self) -> list[float]:
        return self.resting_gains()

    @cached_property
    def thinning(self) -> list[float]:
        """By what share the valve's gain falls when the throughput rises by one; 1 if water just spreads thinner."""
        thin, thick = np.array(self.resting_gains(0.9)), np.array(self.resting_gains(1.1))
        return list(np.clip(10 * (thin - thick) / (thin + thick), 0.0, 1.5))

    @property
    def transition(self) -> float:
        return 2 * self.period if self.settings.transition is None else self.settings.transition

    def check_brands(self, names: list[str]) -> None:
        for name in names:
            if name not in self.recipe.brands:
                raise self.refuse(f"brands.{name}: the plant has no such brand. {suggest(name, self.recipe.brands)}")

    def check_filter(self, time_constant: float) -> None:
        if time_constant > (longest := LONGEST_FILTER * self.response_time):
            raise self.refuse(
                f"reading_filter ({time_constant:g} s) hides the plant's response. Make it {longest:.3g} s or less."
            )

    def with_sign_of(self, gain: float, name: str, value: float) -> float:
        if value * gain < 0:
            raise self.refuse(
                f"{name} is {value:g} and the plant's gain is about {gain:.2g}, so it would push the wrong way. "
                f"Give {name} the gain's sign."
            )
        return value

    def check_horizon(self, horizon: float | None) -> None:
        delay = self.period * max(path.lag for path in self.paths)
        least = self.period * (math.ceil(delay / self.period) + 1)
        if horizon is not None and horizon < least:
            raise self.refuse(
                f"horizon ({horizon:g} s) must reach past the delay, about {delay:.3g} s. Make it {least:g} s or more."
            )
        if horizon is not None and horizon > least + MOST_MOVES * self.period:
            raise self.refuse(
                f"horizon reaches over {MOST_MOVES} periods past the delay. Shorten it, or lengthen the period."
            )

    def head_trim(self) -> HeadTrim:
        is_on = self.settings.trims_heads and self.throughput and not self.predictor.integrating
        largest = min(LARGEST_HEAD_TRIM * self.recipe.band, self.reach / 2) if is_on else 0.0
        response_times = np.array([brand.paths[0].response_time for brand in self.predictor.brands.values()])
        return HeadTrim(largest, response_times / self.period, HeadState.records())

    def observer(self, steps: int = 1, drifts: Sequence[float] = ()) -> Observer:
        """One that looks `steps` periods ahead, with each brand's `drift` for its load."""
        drifts = drifts or [FALLBACK_DRIFT] * len(self.paths)
        predictor, count = self.predictor, len(self.predictor.inputs)
        if predictor.integrating:
            gains = np.array([balance_gains(self.response_time / self.period)] * len(self.paths))
        else:
            gains = np.array([kalman_gains(path, drift) for path, drift in zip(self.paths, drifts, strict=True)])
        model = running_model(predictor, steps, self.transition, lean=steps == 1)
        backup = np.zeros((count, count))
        backup[1:, 1:] = predictor.backup or 0.0
        times = [getattr(predictor.statistics.get(name), "correlation_time", math.inf) for name in predictor.inputs]
        return Observer(
            guard=build_guard(self.settings.guard, predictor, self.recipe, self.samples_per_period),
            model=model,
            estimators=Estimator.records(
                len(self.paths),
                gain=self.nominal_gains if predictor.has_network else model.brand_paths.gain[:, 0],
                pole=[path.pole for path in self.paths],
                second_pole=[path.second_pole for path in self.paths],
                setpoint=[brand.setpoint for brand in self.recipe.brands.values()],
                effect_gain=gains[:, 0],
                load_gain=gains[:, 1],
            ),
            nominal=np.array(self._rests(predictor), dtype=float),
            backup=backup,
            throughput=self.throughput,
            least_flow=self.least_flow,
            trust_rate=min(self.period / (self.settings.guard.recovery or self.response_time), 1.0),
            memory_rate=self.period / (MEMORY * self.response_time),
            restart_wait=math.ceil(1.5 * self.response_time / self.recipe.sample_time),
            leaf_range=3 * self.recipe.band,
            signals=SignalState.records(count, persistence=np.exp(-self.period / np.array(times))),
            inputs=np.zeros(count),
            state=ObserverState.records(),
        )
