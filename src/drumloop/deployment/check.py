"""A block's rounded values, simulated in that block's own form and at its own cycle."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from drumloop.analysis.margins import Loop, grid_for, sampled_response, valve_path
from drumloop.control.build import build_controller, load_controller
from drumloop.control.controller import Controller
from drumloop.control.custom import Context
from drumloop.control.gains import Gains
from drumloop.deployment.blocks import Law
from drumloop.models.recipe import OUTLET
from drumloop.results import Summary, TextTable
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.metrics import Scores, score
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import load_scenario

DESIGNED, AS_TYPED, UNAVERAGED, OLD = "as designed", "as typed", "as typed, raw probe", "old values"
SCENARIOS = ("setpoint-step", "load-step", "production-hour")
SEEDS = 2
TOLERANCE = 0.15  # by which the block's IAE and Ms may exceed the design's
MOST_CYCLES_A_SAMPLE = 10  # a quicker block acts no differently on readings that come no quicker


class SimulatedBlock:
    """Called once a plant sample. The block runs at its own cycle, on the mean of the latest `window` readings."""

    def __init__(self, context: Context) -> None:
        self.law: Law = context.options["laws"][context.brand]
        self.cycle = max(self.law.cycle, context.period / MOST_CYCLES_A_SAMPLE)
        self.ki, self.kd, self.keep = self.law.gains.per_period(self.cycle)
        self.sample_time, self.low, self.high = context.period, context.low, context.high
        self.readings: deque[float] = deque(maxlen=context.options["window"])
        self.output, self.due = context.valve, 0.0
        self.d_error: float | None = None
        self.derivative = self.integral = 0.0

    def step(self, setpoint: float, readings: Mapping[str, float]) -> float:
        self.readings.append(readings[OUTLET])
        outputs = []
        while self.due < 1e-6 * self.cycle:
            outputs.append(self.execute(setpoint, sum(self.readings) / len(self.readings)))
            self.due += self.cycle
        self.due -= self.sample_time
        return sum(outputs) / len(outputs) if outputs else self.output

    def execute(self, setpoint: float, measurement: float) -> float:
        law = self.law
        proportional = law.gains.kp * (law.p_weight * setpoint - measurement)
        d_error = law.d_weight * setpoint - measurement
        if self.d_error is None:
            self.d_error, self.integral = d_error, self.output - proportional
        self.derivative = self.keep * self.derivative + self.kd * (d_error - self.d_error)
        self.d_error = d_error
        direct, added = proportional + self.derivative, self.ki * (setpoint - measurement)
        wanted = direct + self.integral + added
        self.output = min(max(wanted, self.low), self.high)
        if law.velocity:
            self.integral = self.output - direct  # it goes on from the limited output
        elif (wanted - self.output) * added <= 0:
            self.integral += added
        return self.output


@dataclass(frozen=True)
class Trial:
    """One form of the controller. Each figure is the worst brand's; `ms` is infinite where a loop is unstable."""

    ms: float
    iae: Mapping[str, float]  # per scenario
    travel: float  # in production


@dataclass(frozen=True)
class Check:
    plant: str
    trials: Mapping[str, Trial]

    @property
    def holds(self) -> bool:
        designed, typed = self.trials[DESIGNED], self.trials[AS_TYPED]
        pairs = [(typed.ms, designed.ms), *zip(typed.iae.values(), designed.iae.values(), strict=True)]
        return bool(np.isfinite(typed.ms)) and all(ours <= (1 + TOLERANCE) * theirs for ours, theirs in pairs)

    def summary(self) -> Summary:
        yield from ("", f"Simulated on {self.plant} (IAE per scenario, worst brand). No real PLC was tried.")
        rows = [
            [form, one.ms, *one.iae.values(), round(one.travel) if one.travel > 999 else one.travel]
            for form, one in self.trials.items()
        ]
        yield TextTable(["", "Ms", *SCENARIOS, "travel"], rows)
        if self.holds:
            yield f"As typed, Ms and IAE are within {TOLERANCE:.0%} of the design."
        else:
            yield (
                f"FAILED: as typed, the loop is unstable or over {TOLERANCE:.0%} worse than designed. Check the gains "
                "and --plant, or tune again with a period that is the block's cycle."
            )


def check(plant: Plant, designed: Controller, laws: Mapping[str, Law], old: Mapping[str, Law] | None) -> Check:
    """`designed` is the PID that the values came from. The laws are per brand."""
    model = designed.model
    window = model.samples_per_period
    reading_filter = designed.resolved["reading_filter"]
    ideal = {name: Law(gains, model.period) for name, gains in gains_of(designed).items()}
    forms = {DESIGNED: (ideal, window), AS_TYPED: (laws, window)}
    if window > 1:
        forms[UNAVERAGED] = laws, 1
    if old:
        forms[OLD] = old, window
    conditions = {}
    for name in SCENARIOS:
        scenario = load_scenario(name).fitted_to(plant)
        branded = [scenario.model_copy(update={"brand": brand}) for brand in plant.brands]
        conditions[name] = [[Conditions(plant, one, seed) for seed in range(SEEDS)] for one in branded]
    trials = {}
    for form, (by_brand, averaged) in forms.items():
        controller = designed if form == DESIGNED else _in_a_block(designed, by_brand, averaged)
        worst = {name: _worst_brand(runs, controller) for name, runs in conditions.items()}
        ms = max(block_ms(by_brand[name], plant, name, averaged, reading_filter) for name in plant.brands)
        trials[form] = Trial(ms, {name: one.iae for name, one in worst.items()}, worst[SCENARIOS[-1]].travel)
    return Check(plant.name, trials)


def gains_of(controller: Controller) -> dict[str, Gains]:
    """A design that needs no derivative leaves a trace of one, which nobody should have to type."""
    found = {name: Gains(*map(own.get, Gains._fields)) for name, own in controller.resolved["brands"].items()}
    least = 1e-3 * controller.model.period
    return {name: one if one.td > least else one._replace(td=0.0) for name, one in found.items()}


def nearest_period(cycle: float, plant: Plant) -> float:
    """A controller's period must be a whole number of its plant's samples, which are mostly seconds."""
    return plant.sample_time * max(round(cycle / plant.sample_time), 1)


def block_ms(law: Law, plant: Plant, brand: str, window: int, reading_filter: float = 0.0) -> float:
    """Of the block's sampled loop on the plant file, with the mean of the latest `window` readings."""
    period = nearest_period(law.cycle, plant)
    path = valve_path(plant, brand)
    grid = grid_for(plant, path, period, extra_delay=window * plant.sample_time)
    feedback = law.gains.response(law.cycle, np.exp(-1j * grid.omega * law.cycle))
    feedback = feedback * grid.lag_response(math.exp(-period / reading_filter) if reading_filter else 0.0)
    response = feedback * sampled_response(plant, path, grid.omega, period, window)
    return Loop(grid, response, integrating=path.integrating).ms()


def _in_a_block(designed: Controller, laws: Mapping[str, Law], window: int) -> Controller:
    model = designed.model
    low, high = next(iter(laws.values())).limits or model.limits
    settings = {
        "kind": "python",
        "factory": f"{__name__}:{SimulatedBlock.__name__}",
        "options": {"laws": laws, "window": window},
        "period": model.recipe.sample_time,
        "guard": {"enabled": False},
        "reading_filter": designed.resolved["reading_filter"],
        "kp": 0.0,  # given, so that none are designed
        "ti": 0.0,
        "low": low,
        "high": high,
    }
    return build_controller(load_controller(settings), model.recipe, model.learnt.valve_only())


def _worst_brand(conditions: list[list[Conditions]], controller: Controller) -> Scores:
    scores = np.array([[score(run(one, controller)) for one in seeds] for seeds in conditions])
    return Scores(*scores.mean(axis=1).max(axis=0).tolist())
