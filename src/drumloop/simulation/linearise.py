"""A plant's true paths to the outlet for small changes about a brand's rest."""

from dataclasses import replace

from drumloop.models.path import ProcessPath
from drumloop.models.recipe import THROUGHPUT, VALVE
from drumloop.simulation.plant import STEAM, Brand, Plant


def linear_paths(plant: Plant, brand: Brand) -> dict[str, ProcessPath]:
    valve, preset, nominal = plant.valve, plant.preset(brand), plant.nominal(brand)
    slope = 1 - 2 * valve.curvature * (preset - valve.middle)
    paths = {VALVE: replace(brand.path, gain=brand.gain * slope)}
    for name, signal in plant.signals.items():
        own = plant.path(brand, name)
        delay = own.delay + signal.carried * brand.delay
        paths[name] = ProcessPath(own.gain, own.time_constant, delay, own.second_time_constant, plant.integrating)
    if plant.kind == "drum":
        flow_delay = brand.delay + plant.transport.flow_delay
        paths[THROUGHPUT] = replace(brand.path, gain=-plant.level(brand) / nominal[THROUGHPUT], delay=flow_delay)
        by_steam = brand.gain * valve.opening(preset) / (2 * nominal[STEAM])
        paths[STEAM] = replace(brand.path, gain=by_steam)
    return paths
