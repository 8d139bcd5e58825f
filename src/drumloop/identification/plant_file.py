"""The file of a `fopdt` plant: its settings from what a log showed, and writing it without losing a user's edits."""

import hashlib
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from drumloop.config.files import to_toml
from drumloop.errors import InputError
from drumloop.identification.brand_fit import BrandFit
from drumloop.identification.dataset import Dataset
from drumloop.identification.preparing import ONLY_BRAND, Prepared
from drumloop.identification.statistics import describe_signal
from drumloop.identification.verdict import step_effect
from drumloop.logs.filters import noise_level
from drumloop.models.evidence import Evidence
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import OUTLET, THROUGHPUT, VALVE
from drumloop.simulation.plant import RESERVED_NAMES
from drumloop.simulation.scenario import DRUM_BAND
from drumloop.storage import PathLike, write_text

NATURAL_ENDS = (-100.0, -1.0, 0.0, 1.0, 100.0)
SATURATED = 0.05  # of a log
_OPENING = "# From drumloop identify."
_CHECK_THESE = "# A log cannot show the band or the valve's true limits: check those. Times are in seconds."
_CHECKSUM_LINE = re.compile(r"^# Checksum, by which identify knows an unedited file: \w+\n", re.MULTILINE)


def physical_paths(fit: BrandFit) -> dict[str, ProcessPath]:
    """A model meets a disturbance one sample sooner than the valve; a plant file counts both alike."""
    paths = {}
    for index, (name, path) in enumerate(zip(fit.dataset.inputs, fit.whole.paths, strict=True)):
        delay = max(path.delay - (fit.dataset.sample_time if index else 0.0), 0.0)
        paths[name] = replace(path, delay=delay)
    return paths


def valve_limits(dataset: Dataset, given: tuple[float, float] | None) -> tuple[float, float]:
    seen = [value for one in dataset.stretches for value in (one.inputs[0].min(), one.inputs[0].max(), one.before)]
    known = [float(one) for one in seen if one is not None]
    low, high = min(known), max(known)
    limits = limits_for(low, high, given)
    return limits if given or limits != (low, high) else _with_room(dataset, low, high)


def _with_room(dataset: Dataset, low: float, high: float) -> tuple[float, float]:
    """A controller needs more than the range in which a calm one has run: half as much again at each end.

    An end stays where it is if the input was held there for long. Neither passes 0, 1 or 100.
    """
    valve = np.concatenate([one.inputs[0] for one in dataset.stretches])
    room = (high - low) / 2
    lowest = max([low - room, *(edge for edge in NATURAL_ENDS if edge <= low)])
    highest = min([high + room, *(edge for edge in NATURAL_ENDS if edge >= high)])
    stays_low = np.mean(valve == low) > SATURATED or low < valve.min()
    return low if stays_low else lowest, high if np.mean(valve == high) > SATURATED else highest


def limits_for(low: float, high: float, given: tuple[float, float] | None) -> tuple[float, float]:
    """0 to 100 for what looks like a percentage, and otherwise the range that the log has shown to be safe."""
    if given is None:
        return (0.0, 100.0) if low == high or (low >= -5 and 20 < high <= 105) else (low, high)
    if not (np.isfinite(given).all() and given[0] < min(high, given[1]) and given[1] > low):
        raise InputError(
            f"--input-range is {given[0]:g} to {given[1]:g}, and the input runs from {low:g} to {high:g}. "
            "Give its lowest and then its highest value."
        )
    return float(given[0]), float(given[1])


def likely_band(gain: float, limits: tuple[float, float], noise: float, inputs: Sequence[str], outlet: str) -> float:
    """What 5% of the valve's span does, and at least four times the noise. A plant like the drum gets the drum's."""
    band = 0.05 * abs(gain) * (limits[1] - limits[0])
    is_drum = THROUGHPUT in inputs or outlet.casefold() == OUTLET
    return DRUM_BAND if is_drum and 0.2 < band / DRUM_BAND < 5 else float(f"{max(band, 4 * noise):.2g}")


def plant_settings(
    prepared: Prepared, fits: Mapping[str, BrandFit], evidence: Mapping[str, Evidence], limits: tuple[float, float]
) -> dict[str, Any]:
    dataset, labels = prepared.dataset, prepared.columns.signals
    first, dt = next(iter(fits.values())), dataset.sample_time
    stretches = [one for one in dataset.stretches if one.brand in fits]
    brands = {name: _brand(fit, limits) | {"identified": asdict(evidence[name])} for name, fit in fits.items()}
    outlet = describe_signal([one.outlet for one in stretches], dt)
    noise = _outlet_noise(first) if first.samples == 1 else outlet.noise
    signals, own = {}, brands[first.brand]
    for index, name in enumerate(dataset.inputs[1:], 1):
        seen = describe_signal([one.inputs[index] for one in stretches], dt)
        kept = {key: getattr(seen, key) for key in ("spread", "correlation_time", "noise", "resolution")}
        signals[name] = {"label": labels[name], "nominal": own["nominal"][name], **own["paths"][name], **kept}
    del own["nominal"], own["paths"]
    return {
        "kind": "fopdt",
        "description": f"Identified from {prepared.log.source}",
        "sample_time": dt,
        "band": likely_band(step_effect(first.path), limits, noise, dataset.inputs, labels[OUTLET]),
        **(own if list(brands) == [ONLY_BRAND] else {"brands": brands}),
        "valve": {"label": labels[VALVE], "low": limits[0], "high": limits[1], "rate": _rate(dataset)},
        "outlet": {"label": labels[OUTLET], "noise": noise, "resolution": outlet.resolution},
        "load": _load(first),
        "signals": signals,
    }


def refuse_reserved(prepared: Prepared) -> None:
    for name in prepared.dataset.inputs[1:]:
        if name in RESERVED_NAMES:
            column = prepared.columns.signals[name]
            raise InputError(
                f"--disturbance {column}: {name!r} means something else in a plant file. "
                f"Give it another name, as in --disturbance measured_{name}={column}."
            )


def _brand(fit: BrandFit, limits: tuple[float, float]) -> dict[str, Any]:
    """It rests on the logged setpoint, or else where the log ran on average, with room for the valve both ways."""
    model, paths = fit.whole.model, physical_paths(fit)
    setpoint, preset, room = model.outlet, model.nominal[0], 0.1 * (limits[1] - limits[0])
    logged = [one.setpoint for one in fit.dataset.of_brand(fit.brand) if one.setpoint is not None]
    usual = float(np.median(np.concatenate(logged))) if logged else setpoint
    if abs(usual - setpoint) < 2 * fit.rows.spread(fit.rows.outlet):
        setpoint = usual
    if not fit.path.integrating:
        preset += (setpoint - model.outlet) / fit.path.gain
    roomy = min(max(preset, limits[0] + room), limits[1] - room)
    if not fit.path.integrating:
        setpoint += fit.path.gain * (roomy - preset)
    return {
        **paths.pop(VALVE).to_dict(),
        "setpoint": setpoint,
        "preset": roomy,
        "nominal": dict(zip(paths, model.nominal[1:], strict=True)),
        "paths": {name: _signal_path(path) for name, path in paths.items()},
    }


def _signal_path(path: ProcessPath) -> dict[str, float]:
    """Whether it integrates follows from the valve's path."""
    return {key: value for key, value in path.to_dict().items() if key != "model"}


def _outlet_noise(fit: BrandFit) -> float:
    """From the residual, in which a lively test signal no longer hides it."""
    return noise_level(np.where((fit.rows.weight > 0) & (fit.rows.age > 0), fit.whole.residual, np.nan))


def _load(fit: BrandFit) -> dict[str, float]:
    """What the paths leave unexplained in production. A step test is too short to show it."""
    if not fit.closed_loop or fit.path.integrating:
        return {}
    seen = describe_signal([fit.whole.residual[fit.rows.weight > 0]], fit.rows.period)
    # The load reaches the outlet through the valve's lag, which takes some of its spread away.
    spread = seen.spread * np.sqrt(1 + min(fit.path.time_constant / seen.correlation_time, 1))
    return {"spread": float(spread), "correlation_time": seen.correlation_time}


def _rate(dataset: Dataset) -> float | None:
    """The valve's top speed, if the log shows it held at one."""
    moves = np.concatenate([np.diff(one.inputs[0]) for one in dataset.stretches])
    top = np.abs(moves).max()
    at_top = np.sign(moves) * (np.abs(moves) > 0.995 * top)
    return float(top / dataset.sample_time) if np.count_nonzero(at_top[1:] * at_top[:-1] > 0) >= 5 else None


def refuse_edited(path: PathLike) -> None:
    """Refuse a file that `identify` did not write, or that has changed since."""
    text = _text_in(path)
    is_unedited = _checksum_line(_CHECKSUM_LINE.sub("", text)) in text
    if text and not is_unedited and not _predates_checksums(text):
        raise InputError(
            f"--out {path} holds text that identify did not write, which would be lost. "
            "Choose another name, or delete the file."
        )


def write_plant(path: PathLike, plant: Mapping[str, Any], remark: str) -> Path | None:
    """Write the plant file. One that has no checksum may hold edits, so it is first copied to the path returned."""
    refuse_edited(path)
    backup = None
    if _predates_checksums(_text_in(path)):
        backup = next(name for number in count(1) if not (name := Path(f"{path}.{number}.bak")).exists())
        shutil.copy2(path, backup)
    heading = f"{_OPENING} {' '.join(remark.split())}\n{_CHECK_THESE}\n"
    settings = to_toml(plant)
    write_text(path, heading + _checksum_line(heading + settings) + settings)
    return backup


def _text_in(path: PathLike) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace") if Path(path).is_file() else ""


def _checksum_line(text: str) -> str:
    return f"# Checksum, by which identify knows an unedited file: {hashlib.sha256(text.encode()).hexdigest()[:16]}\n"


def _predates_checksums(text: str) -> bool:
    return text.startswith(_OPENING) and not _CHECKSUM_LINE.search(text)
