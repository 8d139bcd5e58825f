"""The valve paths through which a log is replayed: the plant's own, and those at the ends of its intervals."""

from dataclasses import replace

from drumloop.analysis.box import Box
from drumloop.analysis.trust import Trust
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.plant import Plant

Paths = tuple[ProcessPath, ...]  # one for each brand


def own_paths(plant: Plant) -> Paths:
    return tuple(linear_paths(plant, brand)[VALVE] for brand in plant.brands.values())


def end_paths(plant: Plant, trust: Trust) -> list[Paths]:
    """The weakest and the strongest gain, each with the quickest and the slowest response."""
    by_brand = []
    for name, path in zip(plant.brands, own_paths(plant), strict=True):
        identified = trust.brands.get(name)
        box = Box.of_intervals(path, identified) if identified else Box.around(plant, name)
        corners = sorted(box.corners(path), key=lambda one: (round(one.response_time, 6), one.delay))
        by_brand.append([replace(one, gain=gain) for gain in box.gain for one in (corners[0], corners[-1])])
    return list(zip(*by_brand, strict=True))
