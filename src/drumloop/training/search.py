"""Training a candidate network on a split of the rows, and judging it by validation error and by step response."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from drumloop.arrays import Flags
from drumloop.identification.dataset import WARM_UP
from drumloop.identification.rows import Rows, noise_filter, whiten
from drumloop.models.predictor import Predictor
from drumloop.models.running import SETTLING_STEPS
from drumloop.training.forms import Form, unexplained
from drumloop.training.step_check import step_response_fault

MARGIN = 0.02  # of the validation error, which a later form has to gain
STANDALONE_MARGIN = 0.2  # it gives up the safety of the paths


@dataclass(frozen=True, eq=False)
class Candidate:
    name: str
    form: Form | None  # None for the paths alone
    predictor: Predictor  # of one brand
    error: float  # on the validation rows; whitened in closed loop
    fault: str | None = None  # of its step response
    losses: tuple[tuple[float, float], ...] = ()
    best: int = 0

    @property
    def symptoms(self) -> list[str]:
        """What its loss curves show."""
        if len(self.losses) < 3:
            return []
        training, validation = np.array(self.losses).T
        changes = np.diff(validation) / validation[:-1]
        turns = np.count_nonzero(np.diff(np.sign(changes[np.abs(changes) > 0.05])))
        overfits = validation[-1] > 1.03 * validation[self.best] and training[-1] < training[self.best]
        return [name for name, shows in (("overfitting", overfits), ("oscillation", turns >= 4)) if shows]


@dataclass(frozen=True, eq=False)
class TrainingSplit:
    """One brand's rows, the parts that they are split into, and the paths that its networks build on."""

    rows: Rows
    training: Flags  # by the log's row, as is `validation`
    validation: Flags
    linear: Predictor
    closed_loop: bool
    seed: int = 0
    on_iteration: Callable[[], None] = lambda: None

    def shortened(self, count: int) -> "TrainingSplit":
        """About `count` training rows, in blocks from all over them, and validation rows in proportion."""
        rows, path = self.rows, self.linear.first.paths[0]
        settling = max(WARM_UP, math.ceil(3 * path.response_time / rows.period))
        share = count / max(int(self.training[rows.position].sum()), 1)
        if share > 0.8:
            return self
        kept = np.zeros(len(rows), dtype=bool)
        for part in (self.training, self.validation):
            at = np.flatnonzero(part[rows.position])
            blocks = np.arange(len(at)) // (12 * settling)
            kept[at] = np.ceil((blocks + 1) * share) > np.ceil(blocks * share)
        part_rows = rows.part(kept)
        return replace(self, rows=part_rows.weighted(part_rows.age >= np.minimum(rows.age[kept], settling)))

    def judged(self, name: str, form: Form | None, predictor: Predictor) -> Candidate:
        rows = self.rows
        residual = unexplained(rows, rows.free_run(predictor), predictor.first)
        if self.closed_loop:
            residual = whiten(residual, noise_filter(residual, rows.weight * self.training[rows.position]))
        error = rows.weighted(self.validation[rows.position]).rms(residual)
        return Candidate(name, form, predictor, error, step_response_fault(predictor, rows) if form else None)

    def train(self, name: str, form: Form, stops_early: bool = True) -> Candidate:
        from drumloop.training.elman import train_network

        rows = self.rows.rested(SETTLING_STEPS) if form.leaky else self.rows
        training = rows.weighted(self.training[rows.position])
        validation = rows.weight * self.validation[rows.position] if stops_early else None
        model, run = self.linear.first, rows.free_run(self.linear)
        done = train_network(training, validation, model, run, form, self.seed, self.on_iteration)
        brands = dict.fromkeys(self.linear.brands, replace(model, network=done.network))
        return replace(self.judged(name, form, replace(self.linear, brands=brands)), losses=done.losses, best=done.best)


def choose(candidates: Sequence[Candidate]) -> Candidate:
    chosen = candidates[0]
    for one in candidates[1:]:
        gives_up_paths = one.form is not None and one.form.standalone
        if not one.fault and one.error < chosen.error * (1 - (STANDALONE_MARGIN if gives_up_paths else MARGIN)):
            chosen = one
    return chosen
