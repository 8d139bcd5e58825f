"""What a tuning's report plots. All of it is for the first brand."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from drumloop.analysis.margins import Loop, box_edge, gains_of, is_stable, loop_through, valve_path
from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.control.design import Response
from drumloop.progress import progress_of
from drumloop.tuning.knobs import with_values
from drumloop.tuning.limits import Robustness
from drumloop.tuning.search import Trials
from drumloop.tuning.tuner import Tuner

TRADE_OFF_MS = (1.2, 1.3, 1.45, 1.6, 1.8, 2.0, 2.4)
CURVE_SEEDS = 10


class Errors(NamedTuple):
    at: Floats
    iae: Mapping[str, Floats]  # per scenario, against the tuned controller's


class GainRegion(NamedTuple):
    """The least and the largest `kp` at each `ti`, with the tuned derivative."""

    ti: Floats
    within_ms: Floats
    stable_over_box: Floats
    stable: Floats


class PlantRegion(NamedTuple):
    gain: Floats
    delay: Floats
    distance: Floats  # [gain, delay]: 1 / Ms, and 0 where the loop is unstable


@dataclass(frozen=True, eq=False)
class Curves:
    trade_off: Errors
    kf: Errors | None
    gain_region: GainRegion | None
    plant_region: PlantRegion
    loops: Mapping[str, tuple[Floats, Response]]  # on the plant file, and on the box's worst point


def curves_of(tuner: Tuner, settings: Any) -> Curves:
    brand = next(iter(tuner.plant.brands))
    tuned = tuner.build(settings)
    trials = Trials(tuner.plant, tuner.scenarios_for(brand), 0, CURVE_SEEDS)

    def errors(at: Any, controllers: list[Controller]) -> Errors:
        shares = np.array([trials.means(one)[0] for one in controllers]) / trials.means(tuned)[0]
        return Errors(np.asarray(at), {one.name: shares[:, index] for index, one in enumerate(trials.scenarios)})

    kf = None
    if "kf" in tuned.resolved["brands"][brand]:
        sizes = np.linspace(0, 2, 21) / valve_path(tuner.plant, brand).gain
        kf = errors(sizes, [tuner.build(with_values(settings, {"kf": one})) for one in sizes.tolist()])
    worst = max(box_edge(tuner.limits.box(tuner.plant, brand), tuned, tuner.plant, brand), key=Loop.ms)
    nominal = loop_through(tuned, tuner.plant, brand)
    has_ti = settings.feedback_is_pid and gains_of(tuned, brand).ti
    return Curves(
        trade_off=errors(*_trade_off(tuner)),
        kf=kf,
        gain_region=_gain_region(tuner, tuned, brand) if has_ti else None,
        plant_region=_plant_region(tuner, tuned, brand),
        loops={"plant file": nominal.refined, "worst of the box": worst.refined},
    )


def _trade_off(tuner: Tuner) -> tuple[list[float], list[Controller]]:
    """A short search at each limit, from the tuned point."""
    settings, [first, *_] = tuner.tuned
    found = {tuner.limits.ms: tuner.build(settings)}
    others = [ms for ms in TRADE_OFF_MS if abs(ms - tuner.limits.ms) > 0.04]
    with progress_of("Tuning at other limits", len(others)) as advance:
        for ms in others:
            knobs = tuner.knobs(settings, tuner.groups[0], replace(tuner.limits, ms=ms))
            found[ms] = knobs.build(tuner.search(knobs).best([knobs.starts()[0], first.point], effort=0.3).values)
            advance(1)
    return sorted(found), [found[ms] for ms in sorted(found)]


def _gain_region(tuner: Tuner, tuned: Controller, brand: str) -> GainRegion:
    gains = gains_of(tuned, brand)
    served = [brand] if tuner.per_brand else list(tuner.plant.brands)
    held = Robustness(tuner.plant, served, tuner.limits, tuned)
    nominal = Robustness(tuner.plant, served, replace(tuner.limits, robust=False), tuned)
    times = gains.ti * np.geomspace(0.1, 10, 61)
    edges = []
    for robustness, limit, stable in ((held, "ms", False), (held, "box", True), (nominal, "ms", True)):
        windows = (robustness.windows(gains._replace(ti=ti), [limit], stable) for ti in times.tolist())
        edges.append(gains.kp * np.transpose([found[0] if found else (np.nan, np.nan) for found in windows]))
    return GainRegion(times, *edges)


def _plant_region(tuner: Tuner, tuned: Controller, brand: str) -> PlantRegion:
    path, box = valve_path(tuner.plant, brand), tuner.limits.box(tuner.plant, brand)
    gains = np.linspace(0.02, 1, 90) * max(3.5 * path.gain, 1.3 * box.gain[1], key=abs)
    delays = np.linspace(0, max(3.5 * (path.delay + tuned.model.period), 1.3 * box.delay[1]), 70)
    columns = []
    for delay in delays.tolist():
        loops = np.outer(gains, loop_through(tuned, tuner.plant, brand, replace(path, gain=1.0, delay=delay)).response)
        columns.append(np.abs(1 + loops).min(axis=1) * is_stable(loops))
    return PlantRegion(gains, delays, np.transpose(columns))
