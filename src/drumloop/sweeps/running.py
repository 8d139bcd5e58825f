"""Controllers, with their models held fixed, on many plants that differ from the plant file."""

import math
import threading
import time
import uuid
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from drumloop.analysis.trust import Trust
from drumloop.arrays import Floats
from drumloop.control.build import build_controller
from drumloop.control.controller import Controller
from drumloop.models.predictor import Predictor
from drumloop.progress import Cancelled, progress_of
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.metrics import Scores, score
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.simulation.settling import settled
from drumloop.sweeps.result import Sweep
from drumloop.sweeps.uncertainty import Draws, Uncertainty
from drumloop.sweeps.workers import on_cluster, on_cores

KEPT_RUNS = 200_000  # later runs count towards the extremes and the chance, and are not stored
TASK_SECONDS = 0.25
WORTH_WORKERS = 3.0  # seconds of work; starting the workers takes about one
IAE, OUT_OF_BAND = Scores._fields.index("iae"), Scores._fields.index("out_of_band")

_built = threading.local()


def run_sweep(
    plant: Plant,
    trust: Trust,
    scenario: Scenario,
    controllers: Sequence[Controller],
    runs: int,
    uncertainty: Uncertainty,
    corners: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Sweep]:
    """A sweep per controller, all on the same plants and noise. The scenario must have been fitted to the plant.

    With no `jobs`, all cores are used if the work repays starting them. Ctrl-C keeps the runs that have finished.
    """
    scenario = settled(scenario, plant, controllers).model_copy(update={"until_settled": False})
    draws = Draws(scenario, uncertainty, corners)
    tally = _Tally.empty(len(controllers), runs)
    results = _results(plant, draws, controllers, runs, jobs, scheduler)
    stopped_by = None
    try:
        with progress_of("Sweeping", runs) as advance, closing(results):
            for scores in results:
                tally = tally.plus(scores)
                advance(scores.shape[1])
    except (KeyboardInterrupt, Cancelled, ConnectionError) as error:
        if not tally.runs:
            raise
        stopped_by = str(error) or "Ctrl-C"
    tally.kept.flags.writeable = False
    return [
        Sweep(
            plant=plant,
            trust=trust,
            controller=controller.name,
            draws=draws,
            asked=runs,
            runs=tally.runs,
            stopped_by=stopped_by,
            scores=tally.kept[index, : tally.runs],
            largest=Scores(*tally.largest[index].tolist()),
            left_band=int(tally.left_band[index]),
            worst_run=int(tally.worst_run[index]),
            worst_scores=Scores(*tally.worst_scores[index].tolist()),
        )
        for index, controller in enumerate(controllers)
    ]


def _results(
    plant: Plant, draws: Draws, controllers: Sequence[Controller], runs: int, jobs: int | None, scheduler: str | None
) -> Generator[Floats, None, None]:
    """The first runs are made here. They show a bad setting at once, and how long a run takes."""
    done, each = 0, math.inf
    for stop in range(1, min(runs, 3) + 1):
        started = time.perf_counter()
        yield _score_runs(plant, draws.scenarios(done, stop), controllers)
        done, each = stop, min(each, time.perf_counter() - started)
    size = math.ceil(TASK_SECONDS / each)
    spans = ((start, min(start + size, runs)) for start in range(done, runs, size))
    task = _Task(plant, draws, [(one.model.settings, one.model.learnt) for one in controllers])
    if scheduler is not None:
        yield from on_cluster(task, spans, scheduler)
    else:
        cores = jobs or (-1 if each * runs > WORTH_WORKERS else 1)
        yield from on_cores(task, spans, cores if runs - done > size else 1)


@dataclass(frozen=True)
class _Task:
    """What travels to a worker. A built controller cannot, so each thread builds its own once."""

    plant: Plant
    draws: Draws
    designs: Sequence[tuple[Any, Predictor]]
    key: uuid.UUID = field(default_factory=uuid.uuid4)

    def __call__(self, start: int, stop: int) -> Floats:
        if getattr(_built, "key", None) != self.key:
            recipe = self.plant.recipe
            _built.controllers = [build_controller(settings, recipe, learnt) for settings, learnt in self.designs]
            _built.key = self.key
        return _score_runs(self.plant, self.draws.scenarios(start, stop), _built.controllers)


def _score_runs(plant: Plant, scenarios: Sequence[Scenario], controllers: Sequence[Controller]) -> Floats:
    """[controller, run, score]"""
    scores = np.empty((len(controllers), len(scenarios), len(Scores._fields)))
    for index, scenario in enumerate(scenarios):
        conditions = Conditions(plant, scenario, scenario.seed)
        scores[:, index] = [score(run(conditions, controller)) for controller in controllers]
    return scores


@dataclass(frozen=True)
class _Tally:
    """A row per controller. Each addition makes a new tally, so Ctrl-C cannot leave one half updated."""

    runs: int
    kept: Floats
    largest: Floats
    left_band: Any
    worst_run: Any
    worst_scores: Floats

    @classmethod
    def empty(cls, controllers: int, runs: int) -> "_Tally":
        lowest, zeros = np.full((controllers, len(Scores._fields)), -np.inf), np.zeros(controllers, dtype=int)
        return cls(0, np.empty((controllers, min(runs, KEPT_RUNS), len(Scores._fields))), lowest, zeros, zeros, lowest)

    def plus(self, scores: Floats) -> "_Tally":
        room = self.kept[:, self.runs : self.runs + scores.shape[1]]
        room[:] = scores[:, : room.shape[1]]
        at = scores[..., IAE].argmax(axis=1)
        worst = scores[np.arange(len(scores)), at]
        is_worse = worst[:, IAE] > self.worst_scores[:, IAE]
        return _Tally(
            runs=self.runs + scores.shape[1],
            kept=self.kept,
            largest=np.maximum(self.largest, scores.max(axis=1)),
            left_band=self.left_band + (scores[..., OUT_OF_BAND] > 0).sum(axis=1),
            worst_run=np.where(is_worse, self.runs + at, self.worst_run),
            worst_scores=np.where(is_worse[:, None], worst, self.worst_scores),
        )
