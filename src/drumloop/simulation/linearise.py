"""A plant's true paths to the outlet for small changes about a brand's rest. No controller may use these."""

from drumloop.models.path import ProcessPath
from drumloop.models.recipe import THROUGHPUT, VALVE
from drumloop.simulation.plant import STEAM, Brand, Plant


def linear_paths(plant: Plant, brand: Brand) -> dict[str, ProcessPath]:
    valve, preset, nominal = plant.valve, plant.preset(brand), plant.nominal(brand)
    slope = 1 - 2 * valve.curvature * (preset - valve.middle)
    paths = {VALVE: ProcessPath(brand.gain * slope, brand.time_constant, brand.delay)}
    for name, signal in plant.signals.items():
        own = plant.path(brand, name)
        paths[name] = ProcessPath(own.gain, own.time_constant, own.delay + signal.carried * brand.delay)
    if plant.kind == "drum":
        flow_delay = brand.delay + plant.transport.flow_delay
        paths[THROUGHPUT] = ProcessPath(-plant.level(brand) / nominal[THROUGHPUT], brand.time_constant, flow_delay)
        by_steam = brand.gain * valve.opening(preset) / (2 * nominal[STEAM])
        paths[STEAM] = ProcessPath(by_steam, brand.time_constant, brand.delay)
    return paths
