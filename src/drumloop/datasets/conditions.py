"""Runs of a healthy loop, and of the three usual reasons why one swings."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.random import Generator

from drumloop.control.build import retuned
from drumloop.control.controller import Controller
from drumloop.control.design import Response, largest_gain
from drumloop.control.gains import Gains
from drumloop.control.settings import WithGains
from drumloop.datasets.line import WARM_UP, Line, any_mismatch, log_uniform
from drumloop.simulation.scenario import AnyEvent, Change, Mismatch, Wander

CONDITIONS = HEALTHY, STICKY, OSCILLATING, DISTURBED = "healthy", "sticky-valve", "oscillating-tune", "disturbance"
SECONDS = 3600.0
_RINGING_MS = 20.0  # within 5% of the gain at which the loop turns unstable
_LEAST_FACTOR = 0.3


def condition_runs(line: Line, runs: int) -> Iterator[pl.DataFrame]:
    line.refuse_oversize(runs, SECONDS, line.rows(SECONDS))
    for number in range(runs):
        random, condition = line.random(number), CONDITIONS[number % len(CONDITIONS)]
        brand = line.any_brand(random)
        controller, mismatch = _loop(line.controller, brand, condition == OSCILLATING, random)
        scenario = line.production(random, SECONDS, _events(condition, random), brand=brand, mismatch=mismatch)
        yield line.table(number, line.run(scenario, random, controller), ()).with_columns(condition=pl.lit(condition))


def _events(condition: str, random: Generator) -> list[AnyEvent]:
    if condition == STICKY:
        return [Change(kind="step", signal="stiction", size=random.uniform(3, 8))]
    if condition != DISTURBED:
        return []
    size, period = random.uniform(0.4, 1.0), log_uniform(random, 100, 900)
    if random.random() < 0.5:
        return [Wander(kind="wander", signal="load", size=1.5 * size, correlation_time=period / 2)]
    # A cycle from upstream is what is most often taken for a fault of the loop's own.
    starts = np.arange(random.uniform(0, period), WARM_UP + SECONDS, period).tolist()
    cycles = [
        Change(kind="step", signal="load", at=at, lasts=period / 2, size=3 * size, lag=period / 6) for at in starts
    ]
    return [Change(kind="step", signal="load", size=-1.5 * size), *cycles]


def _loop(controller: Controller, brand: str, oscillating: bool, random: Generator) -> tuple[Controller, Mismatch]:
    """The tune varies in every class, so that no one setting's mark on the valve gives a class away."""
    mismatch, excess = any_mismatch(random), random.uniform(1.0, 1.15)
    index = list(controller.model.recipe.brands).index(brand)
    settings, path = controller.model.settings, controller.model.paths[index]
    if not (isinstance(settings, WithGains) and settings.has_pid):
        if not oscillating:
            return controller, mismatch
        # These have no one gain to turn up. They oscillate when the plant outgrows their model.
        limit = _ringing_gain(controller.feedback[index] * path.response)
        return controller, Mismatch(gain=excess * limit, noise=mismatch.noise)
    own = controller.resolved["brands"][brand]
    td = own["td"] if random.integers(2) else 0.0
    ti = own["ti"] * (log_uniform(random, 0.4, 1.5) if oscillating else random.uniform(1, 1.3))
    gains = Gains(own["kp"], ti, td, own["derivative_filter"])
    if oscillating:
        poles = {name: getattr(path, name) ** (1 / mismatch.time_constant) for name in ("pole", "second_pole")}
        path = replace(path, gain=path.gain * mismatch.gain, lag=path.lag * mismatch.delay, **poles)
        factor = excess * _ringing_gain(gains.response(path.period, path.z_inverse) * path.response)
    else:
        factor = random.uniform(0.6, 1.0)
    brands = {brand: settings.brand_settings(**own | gains._replace(kp=factor * gains.kp)._asdict())}
    return retuned(controller, settings.model_copy(update={"brands": brands})), mismatch


def _ringing_gain(loop: Response) -> float:
    """The factor at which a loop nearly turns unstable. An integrator's also rings at far too little gain."""
    return largest_gain(loop[np.abs(loop) < 1 / _LEAST_FACTOR], _RINGING_MS)
