"""Plants to and from python-control."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from drumloop.config.load import Source
from drumloop.errors import InputError, suggest
from drumloop.models.dynamics import lag_delay, pole, sample_lag
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.plant import Plant, load_plant


def to_control(plant: Source, signal: str = VALVE, brand: str | None = None) -> Any:
    """Give a plant's path as a sampled python-control transfer function, with its exact delay.

    Args:
        plant: A bundled name, a file, or a dict with a file's keys.
        signal: The valve, or a measured disturbance.
        brand: The drum is linearised where this one rests. By default the first.

    Examples:
        >>> system = drumloop.to_control("drum", "inlet_flow", brand="B")
    """
    loaded = load_plant(plant)
    if brand is not None and brand not in loaded.brands:
        raise InputError(f"{loaded.name} has no brand {brand!r}. {suggest(brand, loaded.brands)}")
    paths = linear_paths(loaded, loaded.first if brand is None else loaded.brands[brand])
    if signal not in paths:
        raise InputError(f"{loaded.name} has no signal {signal!r}. {suggest(signal, paths)}")
    return to_system(paths[signal], loaded.sample_time, inputs=signal, outputs=OUTLET)


def from_control(system: Any, delay: float = 0.0, signals: Mapping[str, Any] | None = None, **settings: Any) -> Plant:
    """Make a `fopdt` plant from a first-order python-control system.

    Args:
        system: From the valve to the outlet, continuous or sampled.
        delay: Seconds of dead time to add.
        signals: For each measured disturbance its system, or a pair of its system and its delay.
        **settings: Any other keys of a plant file.

    Examples:
        >>> import control
        >>> plant = drumloop.from_control(control.tf(0.1, [60, 1]), delay=32.0, setpoint=18.0)
    """
    paths = {
        name: {
            key: value
            for key, value in from_system(*(one if isinstance(one, tuple) else (one,))).to_dict().items()
            if key != "model"
        }
        for name, one in (signals or {}).items()
    }
    sampling = {"sample_time": system.dt} if system.isdtime(strict=True) else {}
    return load_plant(
        {"kind": "fopdt", **from_system(system, delay).to_dict(), "signals": paths, **sampling, **settings}
    )


def to_system(path: ProcessPath, step: float, **names: str) -> Any:
    """The sampled transfer function, which holds any fractional delay exactly."""
    import control

    keep = float(pole(path.time_constant, step))
    whole, part = divmod(float(sample_lag(path.delay, path.time_constant, step)), 1)
    numerator = path.gain * (1 - keep) * np.array([1 - part, part])
    return control.tf(numerator, [1, -keep, *[0] * (int(whole) + 1)], step, **names)


def from_system(system: Any, delay: float = 0.0) -> ProcessPath:
    """A stable first-order system, continuous or sampled, with `delay` added to any that its samples hold."""
    import control

    if not system.issiso():
        raise InputError("The system has several inputs or outputs. Pick one path, as in system[0, 0].")
    numerator, denominator = (np.trim_zeros(np.asarray(one[0][0], dtype=float), "f") for one in control.tfdata(system))
    if system.isctime() and len(numerator) == 1 and len(denominator) == 2 and denominator[0] * denominator[1] > 0:
        return ProcessPath(numerator[0] / denominator[1], denominator[0] / denominator[1], delay)
    poles, zeros = np.trim_zeros(denominator, "b"), np.trim_zeros(numerator, "b")
    whole = len(denominator) - len(numerator) - 1
    is_first_order = len(poles) == 2 and 0 < -poles[1] / poles[0] < 1 and len(zeros) in (1, 2) and whole >= 0
    if system.isdtime(strict=True) and system.dt is not True and is_first_order and zeros[0] * zeros[-1] > 0:
        time_constant = -system.dt / math.log(-poles[1] / poles[0])
        held = lag_delay(whole + zeros[1:].sum() / zeros.sum(), time_constant, system.dt)
        return ProcessPath(zeros.sum() / poles.sum(), time_constant, held + delay)
    raise InputError(
        "The system is not a stable first-order lag with dead time. Give it without a Pade delay and pass "
        "delay=, or run `identify` on its step response for the nearest fit."
    )
