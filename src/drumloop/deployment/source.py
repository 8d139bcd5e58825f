"""Which gains of a controller belong in a PID block, and on which plant to check them."""

from pathlib import Path
from typing import Any

from drumloop.analysis.margins import FRAGILE_MS, ms_of
from drumloop.config.files import find
from drumloop.config.load import Source
from drumloop.control.build import load_controller
from drumloop.control.gains import Gains
from drumloop.control.settings import ControllerSettings, GainSettings
from drumloop.errors import InputError
from drumloop.runs.commissioning import PredictorSource, build_controllers
from drumloop.simulation.plant import Plant, load_plant

EVERY_BRAND = "all"


def pid_part(settings: ControllerSettings) -> ControllerSettings:
    """The controller's own PID or, where it has none, one designed for the same Ms and limits."""
    own, gain_keys = settings.model_dump(exclude_none=True), set(GainSettings.model_fields)
    kept = {key: value for key, value in own.items() if key in ControllerSettings.model_fields}
    if settings.has_pid:
        kept |= {key: own[key] for key in {*gain_keys, "reading_filter"} & set(own)}
        kept["brands"] = {name: {key: one[key] for key in gain_keys & set(one)} for name, one in own["brands"].items()}
    return load_controller(kept | {"kind": "pid"})


def written_gains(pid: Any) -> dict[str, Gains]:
    """Those that the file gives, under each brand's name and `EVERY_BRAND`."""
    return {name: gains for name, one in {EVERY_BRAND: pid, **pid.brands}.items() if (gains := one.written())}


def likely_plant(source: Source, pid: ControllerSettings, predictor: PredictorSource) -> Plant | None:
    """The plant that `tune` named in the file, or else the drum. None where the gains are plainly for another."""
    try:
        beside = find("controllers", source) if isinstance(source, str | Path) else None
        plant = load_plant(find("plants", pid.plant, beside) if pid.plant else "drum")
        if not written_gains(pid):
            return plant
        [built] = build_controllers(plant, [pid], predictor)
    except InputError:
        if predictor is None and written_gains(pid):
            return None
        raise
    return plant if ms_of(built, plant) <= FRAGILE_MS else None
