"""The predictor that a plant gets when the user brings none: learnt from a simulated commissioning log.

Where the plant has a second lag or an integrator, the paths are the plant file's own, and the log gives the rest.
"""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from drumloop.control.build import build_controller, load_controller
from drumloop.control.controller import Controller
from drumloop.control.settings import ControllerSettings
from drumloop.errors import InputError
from drumloop.identification.dataset import Dataset, describe, learn_paths, samples_per_period
from drumloop.identification.rows import Stretch
from drumloop.models.path import ProcessPath, sampling_lead
from drumloop.models.predictor import BrandModel, Predictor, Transit
from drumloop.models.predictor_file import load_predictor, save_predictor
from drumloop.models.recipe import VALVE
from drumloop.progress import progress_of
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.loop import Run, run
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import load_scenario
from drumloop.storage import PathLike, cache_folder
from drumloop.threads import one_thread
from drumloop.training.forms import Form
from drumloop.training.step_check import step_response_fault

PredictorSource = PathLike | Predictor | None

VALIDATION_SHARE = 0.15
_STREAM = 1  # beside a seed; scored runs use the seed alone, so none of them is ever the log
_SHAPING = ("control", "identification", "models", "simulation", "training")


def build_controllers(
    plant: Plant, controllers: Sequence[ControllerSettings], predictor: PredictorSource = None, simulated: bool = True
) -> list[Controller]:
    """Controllers on the user's predictor, or else on one learnt from the plant's commissioning log.

    A plant that is not `simulated` gives only its recipe, so its gain may have either sign.
    """
    if predictor is not None:
        given = predictor if isinstance(predictor, Predictor) else load_predictor(predictor)
        if simulated and (gain := given.first.paths[0].gain) * plant.first.gain < 0:
            raise InputError(
                f"The predictor's gain is {gain:.3g} and that of plant {plant.name} is {plant.first.gain:.3g}, so "
                "every controller would push the wrong way. Give --plant the file identified from the same log."
            )
        return [build_controller(settings, plant.recipe, given) for settings in controllers]
    linear = commissioned(plant, with_network=False)
    # Building on the paths first refuses bad settings before any network is trained.
    built = [build_controller(settings, plant.recipe, linear) for settings in controllers]
    for index, settings in enumerate(controllers):
        if settings.uses_network:
            period = None if settings.period == linear.period else settings.period
            built[index] = build_controller(settings, plant.recipe, commissioned(plant, True, period))
    return built


def commissioned(plant: Plant, with_network: bool, period: float | None = None) -> Predictor:
    """With what `identify` said of each brand, since a simulated log cannot make the plant file any truer."""
    predictor = _cached(plant, with_network, period)
    brands = {name: replace(one, identified=plant.brands[name].identified) for name, one in predictor.brands.items()}
    return replace(predictor, brands=brands)


def _cached(plant: Plant, with_network: bool, period: float | None) -> Predictor:
    folder = cache_folder("predictors")
    notes: Any = {"name": True, "description": True, "log": True, "brands": {"__all__": {"identified"}}}
    shaping = plant.model_dump_json(exclude=notes)
    key = f"{shaping} {with_network} {period} {_code_digest()}"
    path = folder and folder / f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.npz"
    if path:
        with suppress(InputError):  # not learnt yet, or damaged
            return load_predictor(path)
    predictor = _learn(plant, with_network, period)
    if path:
        with suppress(InputError, OSError):  # a cache that cannot be written only costs time
            save_predictor(predictor, path)
    return predictor


@cache
def _code_digest() -> str:
    """Of all that shapes a learnt predictor, so that an upgrade never meets a stale one."""
    package = Path(__file__).parents[1]
    sources = [Path(__file__), *(path for name in _SHAPING for path in (package / name).rglob("*.py"))]
    digest = hashlib.sha256(load_scenario("commissioning").model_dump_json().encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()


@one_thread()
def _learn(plant: Plant, with_network: bool, period: float | None) -> Predictor:
    label = "Training the Elman predictor" if with_network else "Fitting a simulated commissioning log"
    linear = _cached(plant, False, period) if with_network else None
    with progress_of(label, len(plant.brands)) as advance:
        dataset = commissioning_log(plant)
        if linear is not None:
            return add_networks(dataset, linear, Form(), on_brand=lambda: advance(1))
        if _has_two_stages(plant):
            return _from_plant_file(plant, dataset, period)
        learnt = learn_paths(dataset, period or _period(dataset))
    if not all(brand.paths[0].gain * plant.first.gain > 0 for brand in learnt.brands.values()):
        raise InputError(
            f"plant {plant.name}: its simulated commissioning log shows no effect of the valve on the outlet. "
            "Check the gain against the outlet's noise and resolution, the valve's stiction and the load's spread."
        )
    return replace(learnt, provenance={"log": "simulated commissioning log"})


def _has_two_stages(plant: Plant) -> bool:
    paths = (path for brand in plant.brands.values() for path in linear_paths(plant, brand).values())
    return any(path.model != "first-order" for path in paths)


def _from_plant_file(plant: Plant, dataset: Dataset, period: float | None) -> Predictor:
    brands = {}
    for name, brand in plant.brands.items():
        recipe = plant.recipe.brands[name]
        paths = tuple(_through_probe(path, plant) for path in linear_paths(plant, brand).values())
        transit = Transit(brand.delay, brand.delay, plant.transport.flow_delay) if plant.kind == "drum" else Transit()
        brands[name] = BrandModel(recipe.setpoint, (recipe.preset, *recipe.nominal.values()), paths, transit)
    samples = samples_per_period(next(iter(brands.values())).paths[0], plant.sample_time)
    predictor = describe(dataset, brands, max(round(period / plant.sample_time), 1) if period else samples)
    return replace(predictor, provenance={"log": "simulated commissioning log", "paths": "plant file"})


def _through_probe(path: ProcessPath, plant: Plant) -> ProcessPath:
    """With the probe's lag. Of a lag too many, half goes to the next larger one and half to the delay."""
    if not plant.outlet.lag:
        return path
    lags = sorted((path.time_constant, path.second_time_constant, plant.outlet.lag), reverse=True)
    kept = 1 if path.integrating else 2
    delay = path.delay + lags[kept] / 2 + sampling_lead(plant.outlet.lag, plant.sample_time)
    lags[kept - 1 :] = [lags[kept - 1] + lags[kept] / 2, 0.0]
    return replace(path, time_constant=lags[0], second_time_constant=lags[1], delay=delay)


def _period(dataset: Dataset) -> float:
    """From a first fit at the pace at which the log's valve moves. Slower, it would see the PI, not the plant."""
    moves = np.flatnonzero(np.diff(dataset.stretches[0].inputs[0]))
    return dataset.period_from_fit(int(np.median(np.diff(moves))))


def commissioning_log(plant: Plant, seed: int = 0) -> Dataset:
    stretches = []
    for brand in plant.brands:
        logged = commissioning_run(plant, brand, seed)
        signals = [logged.conditions.reading(name) for name in plant.signals]
        stretches.append(Stretch(np.array([logged.trace.valve, *signals]), logged.trace.reading, brand))
    return Dataset((VALVE, *plant.signals), stretches, plant.sample_time)


def commissioning_run(plant: Plant, brand: str, seed: int = 0) -> Run:
    """The line as it runs before we come: under a calm PI that somebody tuned for it, plus our dither."""
    true, recipe = plant.brands[brand].path, plant.recipe.brands[brand]
    path = replace(true, delay=true.delay + plant.outlet.lag)
    period = samples_per_period(path, plant.sample_time) * plant.sample_time
    model = BrandModel(recipe.setpoint, (recipe.preset,), (path,))
    settings = load_controller({"kind": "pid", "guard": {"enabled": False}, **_calm_pi(path, period)})
    existing = Predictor((VALVE,), period, plant.sample_time, {brand: model})
    scenario = load_scenario("commissioning").model_copy(update={"brand": brand}).fitted_to(plant)
    conditions = Conditions(plant, scenario, (seed, _STREAM, list(plant.brands).index(brand)))
    return run(conditions, build_controller(settings, plant.recipe, existing))


def _calm_pi(path: ProcessPath, period: float) -> dict[str, float]:
    """By the SIMC rule, with the faster stage counted as dead time."""
    delay, lag = path.delay + path.faster + period, max(path.slower, period)
    if path.integrating:
        return {"kp": 1 / (3 * path.gain * delay), "ti": 12 * delay}
    return {"kp": lag / (path.gain * (delay + max(delay, lag))), "ti": lag}


def add_networks(
    dataset: Dataset, linear: Predictor, form: Form, seed: int = 0, on_brand: Callable[[], None] = lambda: None
) -> Predictor:
    """Train each brand's network. One that fails the step check is dropped, which leaves that brand its paths."""
    from drumloop.training.elman import train_network

    brands = {}
    for name, model in linear.brands.items():
        rows = dataset.rows(name, round(linear.period / dataset.sample_time))
        held_out = np.arange(len(rows)) >= (1 - VALIDATION_SHARE) * len(rows)
        free_run = rows.free_run(replace(linear, brands={name: model}))
        training = train_network(rows.weighted(~held_out), rows.weight * held_out, model, free_run, form, seed)
        trained = replace(model, network=training.network)
        brands[name] = model if step_response_fault(replace(linear, brands={name: trained}), rows) else trained
        on_brand()
    return replace(linear, brands=brands)
