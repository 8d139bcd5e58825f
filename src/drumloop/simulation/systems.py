"""Plants to and from python-control."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from drumloop.arrays import Floats
from drumloop.config.load import Source
from drumloop.errors import InputError, suggest
from drumloop.models.dynamics import pole
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.simulation.linearise import linear_paths
from drumloop.simulation.plant import Plant, load_plant

ROUNDING = 1e-9  # a root this much smaller than another is 0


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
    """Make a `fopdt` plant from a python-control system of one lag, of two, or of an integrator and up to one.

    Args:
        system: From the valve to the outlet, continuous or sampled.
        delay: Seconds of dead time to add.
        signals: For each measured disturbance its system, or a pair of its system and its delay.
        **settings: Any other keys of a plant file.

    Examples:
        >>> import control
        >>> plant = drumloop.from_control(control.tf(0.1, [60, 1]), delay=32.0, setpoint=18.0)
    """
    valve, paths = from_system(system, delay), {}
    for name, one in (signals or {}).items():
        path = from_system(*(one if isinstance(one, tuple) else (one,)))
        if path.integrating != valve.integrating:
            raise InputError(f"Only one of the systems for the valve and for {name} integrates. Give both or neither.")
        paths[name] = {key: value for key, value in path.to_dict().items() if key != "model"}
    sampling = {"sample_time": system.dt} if system.isdtime(strict=True) else {}
    return load_plant({"kind": "fopdt", **valve.to_dict(), "signals": paths, **sampling, **settings})


def to_system(path: ProcessPath, step: float, **names: str) -> Any:
    """The sampled transfer function, which holds any fractional delay exactly."""
    import control

    whole = math.floor(path.delay / step + 1e-9)
    numerator, denominator = _polynomials(replace(path, delay=max(path.delay - whole * step, 0.0)), step)
    return control.tf(numerator, [*denominator, *[0] * (whole + 1)], step, **names)


def _polynomials(path: ProcessPath, step: float) -> tuple[Floats, Floats]:
    """In 1/z, the numerator from the first power on, for a delay of up to one step."""
    poles = [pole(lag, step) for gain, lag in path.partial_fractions() if gain or not path.integrating]
    denominator = np.poly(poles + [1.0] * path.integrating).astype(float)
    pulse = path.response(np.arange(len(denominator) + 1) == 0, step)
    return np.convolve(pulse, denominator)[1 : len(pulse)], denominator


def from_system(system: Any, delay: float = 0.0) -> ProcessPath:
    """A continuous or sampled system as a path, with `delay` added to any that its samples hold."""
    import control

    if not system.issiso():
        raise InputError("The system has several inputs or outputs. Pick one path, as in system[0, 0].")
    numerator, denominator = (np.trim_zeros(np.asarray(one[0][0], dtype=float), "f") for one in control.tfdata(system))
    path = None
    if len(numerator) and system.isctime():
        path = _continuous_path(numerator, denominator)
    elif len(numerator) and system.dt is not True:
        path = _sampled_path(numerator, denominator, system.dt)
    if path is None:
        raise InputError(
            "The system is not one or two stable lags, or an integrator with at most one, and dead time. Give it "
            "without a Pade delay and pass delay=, or run `identify` on its step response for the nearest fit."
        )
    return replace(path, delay=path.delay + delay)


def _continuous_path(numerator: Floats, denominator: Floats) -> ProcessPath | None:
    poles = _real_roots(denominator)
    if poles is None or (shape := _shape(poles)) is None:
        return None
    # A system that has been in state-space form keeps rounding errors, which look like very fast zeros.
    if (np.abs(np.roots(numerator)) < np.abs(poles).max(initial=0.0) / ROUNDING).any():
        return None
    lags = [lag for lag in (shape.time_constant, shape.second_time_constant) if lag]
    return replace(shape, gain=float(numerator[-1] / denominator[0] * math.prod(lags)))


def _sampled_path(numerator: Floats, denominator: Floats, step: float) -> ProcessPath | None:
    """The poles give the lags. The numerator must then be that of some delay and gain."""
    whole = len(denominator) - len(numerator) - 1
    numerator, poles = numerator / denominator[0], _real_roots(np.trim_zeros(denominator, "b"))
    if whole < 0 or poles is None or (poles <= 0).any():
        return None
    if (shape := _shape(np.where(np.abs(poles - 1) < ROUNDING, 0.0, np.log(poles) / step))) is None:
        return None
    given = np.append(numerator, np.zeros(3))
    kept, beyond = np.split(given, [len(poles) + 1])

    def misfit(delay: float) -> tuple[float, float]:
        own, _ = _polynomials(replace(shape, delay=delay), step)
        gain = kept.sum() / own.sum()
        return float(np.linalg.norm(np.append(kept - gain * own, beyond)) / np.linalg.norm(given)), float(gain)

    found = minimize_scalar(lambda part: misfit(part * step)[0], bounds=(0, 1), options={"xatol": 1e-12})
    delay = step * round(float(found.x), 7)
    error, gain = misfit(delay)
    return replace(shape, gain=gain, delay=whole * step + delay) if error < 1e-4 else None


def _real_roots(polynomial: Floats) -> Floats | None:
    """None unless all are real. Rounding gives a double root a small imaginary part."""
    roots = np.roots(polynomial)
    return np.array(roots.real) if (np.abs(roots.imag) <= 1e-6 * np.abs(roots)).all() else None


def _shape(poles: Floats) -> ProcessPath | None:
    """The path of unit gain and no delay that has these continuous poles, if there is one."""
    integrators = np.abs(poles) <= ROUNDING * np.abs(poles).max(initial=0.0)
    lags = sorted((-1 / poles[~integrators]).tolist(), reverse=True)
    if len(poles) not in (1, 2) or integrators.sum() > 1 or any(lag < 0 for lag in lags):
        return None
    first, second, *_ = *lags, 0.0, 0.0
    return ProcessPath(1.0, first, 0.0, second, bool(integrators.any()))
