"""Training the Elman network, by Levenberg-Marquardt or by Adam, with its state carried through each stretch."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from itertools import islice, repeat

import numpy as np
import torch
from torch import Tensor

from drumloop.arrays import Floats
from drumloop.identification.least_squares import descend
from drumloop.identification.rows import NOISE_ORDER, Rows, noise_filter, whiten
from drumloop.models.elman import Network
from drumloop.models.elman_module import Elman
from drumloop.models.predictor import BrandModel
from drumloop.training.forms import ADAM, Form, averaged, taps_of, unexplained, untrained
from drumloop.training.jacobian import derivatives, lag_rows, whiten_rows

ROWS_PER_WEIGHT = 8  # that the curvature is estimated from
ROUGH_ROWS, ROUGH_STRETCH = 1500, 300
ADAM_RATE = 0.01
BLOCK = 2048  # rows of the Jacobian that exist at once


@dataclass(frozen=True, eq=False)
class Training:
    network: Network
    losses: tuple[tuple[float, float], ...]  # training and validation, before the first iteration and after each
    best: int  # the iteration that was kept


def train_network(
    rows: Rows,
    validation: Floats | None,
    linear: BrandModel,
    linear_run: Floats,
    form: Form,
    seed: int = 0,
    on_iteration: Callable[[], None] = lambda: None,
) -> Training:
    """Learn what `linear_run` misses, or with a standalone form the whole outlet.

    `rows.weight` marks the training rows, and `validation` weighs those that decide when to stop. Without
    them it runs all of the form's iterations.
    """
    random = np.random.default_rng(seed)
    judged = rows.weight if validation is None else validation
    members = [
        _Problem(rows, *untrained(form, rows, linear, random), linear, linear_run, form) for _ in range(form.members)
    ]
    losses, best, kept = list[tuple[float, float]](), 0, list[Floats]()
    with torch.no_grad(), _one_torch_thread():
        for points in islice(zip(*(member.descent() for member in members), strict=True), form.iterations + 1):
            on_iteration()
            residual = np.mean([member.run(point)[1] for member, point in zip(members, points, strict=True)], axis=0)
            losses.append((members[0].loss(residual, rows.weight), members[0].loss(residual, judged)))
            if not kept or validation is None or losses[-1][1] < losses[best][1] * (1 - 1e-3):
                best, kept = len(losses) - 1, list(points)
            elif len(losses) > best + form.patience:
                break
    networks = [one.network(point) for one, point in zip(members, kept, strict=True)]
    return Training(averaged(networks), tuple(losses), best)


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """torch is loaded late and keeps a count of its own, so `one_thread` does not reach it."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _lagged(drive: Tensor, poles: Tensor) -> Tensor:
    """`y[r] = poles[r] y[r-1] + (1 - poles[r]) drive[r]`. Doubling the reach takes log2(rows) array operations."""
    total, reach = (1 - poles) * drive, 1
    while reach < len(drive):
        total = total + poles * total.roll(reach)
        poles = poles * poles.roll(reach)
        reach *= 2
    return total


class _Problem:
    """Least squares in units of the target's spread. Weight decay pulls towards the starting weights."""

    def __init__(
        self, rows: Rows, network: Network, trainable: Floats, linear: BrandModel, linear_run: Floats, form: Form
    ) -> None:
        self.rows, self.form, self.untrained, self.module = rows, form, network, Elman(network)
        self.everything = np.append(network.weights, network.readout)
        self.free = np.flatnonzero(np.append(trainable, np.ones(len(network.readout))))
        self.start = self.everything[self.free]
        stiffness = np.ones(network.weights.shape)
        stiffness[len(network.tap_input) : -1] = 1.0 if form.standalone else form.context_decay
        self.stiffness = np.append(stiffness, np.ones(len(network.readout)))[self.free]
        self.taps = torch.tensor(taps_of(network, rows, linear), dtype=torch.float32)
        self.carried = torch.tensor(rows.age > 0, dtype=torch.float32)
        # Those of the lags that the network's output passes.
        self.poles = [] if form.standalone else [one for one in linear.paths[0].sampled_poles(rows.period) if one]
        target = unexplained(rows, linear.outlet if form.standalone else linear_run, linear)
        self.spread = math.sqrt(np.average(target**2, weights=rows.weight)) or 1.0
        self.target = target / self.spread
        self.filter, self.decay = np.ones(1), np.zeros_like(self.stiffness)  # both follow from the noise
        self._latest: tuple[Floats, Tensor, Floats] | None = None

    def network(self, point: Floats) -> Network:
        everything, size = self.everything.copy(), self.untrained.weights.size
        everything[self.free] = point
        weights = everything[:size].reshape(self.untrained.weights.shape)
        return replace(self.untrained, weights=weights, readout=everything[size:] * self.spread)

    def subset(self) -> "_Problem":
        """Evenly spaced stretches of the rows, which are enough for the first iterations."""
        every = int(np.count_nonzero(self.rows.weight)) // max(ROUGH_ROWS, 6 * len(self.start))
        if every < 2:
            return self
        kept = (np.arange(len(self.rows)) // ROUGH_STRETCH % every == 0) & (self.rows.weight > 0)
        part = copy(self)
        part.rows, part._latest = self.rows.part(kept).after(2 * NOISE_ORDER), None
        part.taps, part.target, part.stiffness = self.taps[kept], self.target[kept], self.stiffness / every
        part.carried = torch.tensor(part.rows.age > 0, dtype=torch.float32)
        return part

    def descent(self) -> Iterator[Floats]:
        """The start, and then ever better points for ever."""
        point, whitened = self.start, self.form.whitened
        if whitened:
            rough = self.subset()
            rough.update_noise(point)
            point = [point, *islice(rough.steps_from(point, damping=1e-2), self.form.first_iterations)][-1]
        # The first noise model also covered what the network has learnt since.
        self.update_noise(point)
        yield self.start
        steps = self.steps_from(point, damping=1e-3 if whitened else 1e-2)
        for point in steps:
            yield point
        yield from repeat(point)

    def steps_from(self, point: Floats, damping: float) -> Iterator[Floats]:
        if self.form.optimizer == ADAM:
            return self.adam(point)
        return (found for found, _ in descend(self.cost, self.normal_equations, point, damping=damping, scaled=False))

    def adam(self, point: Floats) -> Iterator[Floats]:
        """Full-batch steps on `cost`, with its gradient by autograd through time."""
        free, everything = torch.tensor(point, requires_grad=True), torch.tensor(self.everything)
        optimizer, size = torch.optim.Adam([free], ADAM_RATE), self.untrained.weights.size
        target, weight, decay, start = map(torch.tensor, (self.target, self.rows.weight, self.decay, self.start))
        whitening = torch.tensor(self.filter).flip(0)[None, None]
        while True:
            with torch.enable_grad():
                values = everything.index_put((torch.tensor(self.free),), free).float()
                parameters = {"weights": values[:size].view(self.untrained.weights.shape), "readout": values[size:]}
                _, output = torch.func.functional_call(self.module, parameters, (self.taps, self.carried))
                for pole in self.poles:
                    output = _lagged(output.double(), pole * self.carried.double())
                residual = output - target
                white = torch.conv1d(residual[None], whitening, padding=len(self.filter) - 1)[0, : len(target)]
                cost = (white * weight).square().sum() + decay @ (free - start).square()
                (free.grad,) = torch.autograd.grad(cost, free)
            optimizer.step()
            yield free.detach().numpy().copy()

    def run(self, point: Floats) -> tuple[Tensor, Floats]:
        """The hidden states and the residual."""
        if self._latest is None or self._latest[0] is not point:
            network = self.network(point)
            self.module.weights.copy_(torch.from_numpy(network.weights))
            self.module.readout.copy_(torch.from_numpy(network.readout / self.spread))
            hidden, output = self.module(self.taps, self.carried)
            self._latest = point, hidden, reduce(self.rows.lagged, self.poles, output.double().numpy()) - self.target
        return self._latest[1:]

    def update_noise(self, point: Floats) -> None:
        if self.form.whitened:
            self.filter = noise_filter(self.run(point)[1], self.rows.weight)
        noise = self.loss(self.run(point)[1], self.rows.weight) / self.spread**2
        self.decay = self.form.weight_decay * noise * self.stiffness

    def loss(self, residual: Floats, weight: Floats) -> float:
        return float(np.average((self.spread * whiten(residual, self.filter)) ** 2, weights=weight))

    def cost(self, point: Floats) -> float:
        residual = whiten(self.run(point)[1], self.filter) * self.rows.weight
        return float(residual @ residual + self.decay @ (point - self.start) ** 2)

    def normal_equations(self, point: Floats) -> tuple[Floats, Floats]:
        hidden, residual = self.run(point)
        weight, states, carried = self.rows.weight, hidden.numpy(), self.carried.numpy()
        fade_weight = self.module.fade_weight(self.taps).numpy()
        weights, readout = self.module.weights.detach().numpy(), self.module.readout.detach().numpy()
        scored = (whiten(residual, self.filter) * weight).astype(np.float32)
        before = np.roll(states, 1, axis=0) * carried[:, None]
        features = np.hstack([self.taps.numpy(), before, np.ones((len(states), 1), dtype=np.float32)])
        curvature, gradient = np.diag(self.decay), self.decay * (point - self.start)
        stride = min(max(int(np.count_nonzero(weight)) // (ROWS_PER_WEIGHT * len(point)), 1), 8)
        run_up = len(self.filter) + min(math.ceil(6 * max(sum(1 / (1 - pole) for pole in self.poles), 1)), BLOCK)
        for start in range(0, len(weight), BLOCK):
            if not weight[start : start + BLOCK].any():
                continue
            span = slice(max(start - run_up, 0), start + int(np.flatnonzero(weight[start : start + BLOCK])[-1]) + 1)
            jacobian = np.zeros((span.stop - span.start, len(self.everything)), dtype=np.float32)
            scratch = np.empty((2, len(readout) - 1), dtype=np.float32)
            derivatives(features, states, carried, fade_weight, weights, readout, span.start, scratch, jacobian)
            jacobian = jacobian if len(point) == jacobian.shape[1] else jacobian.take(self.free, axis=1)
            for pole in self.poles:
                lag_rows(jacobian, carried[span], pole)
            whiten_rows(jacobian, self.filter, weight[span])
            jacobian = jacobian[start - span.start :]
            # The curvature only steers, so some of the rows will do for it. The gradient decides, and takes them all.
            sampled = np.ascontiguousarray(jacobian[::stride])
            curvature += stride * (sampled.T @ sampled)
            gradient += scored[start : span.stop] @ jacobian
        return curvature, gradient
