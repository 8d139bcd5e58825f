"""The predictor file: a JSON header and the networks' arrays in one archive."""

from typing import Any

import numpy as np

from drumloop.archive import Arrays, read_archive, write_archive
from drumloop.errors import InputError
from drumloop.models.predictor import Predictor
from drumloop.storage import PathLike

KIND, VERSION = "drumloop predictor", 3
_ARRAYS = ("tap_input", "tap_lag", "tap_centre", "tap_scale", "weights", "readout")


def save_predictor(predictor: Predictor, path: PathLike) -> None:
    write_archive(path, KIND, VERSION, predictor)


def load_predictor(path: PathLike) -> Predictor:
    """Open a predictor file.

    Args:
        path: A file from `train`, or a version in a folder of versions.

    Examples:
        >>> inputs = drumloop.load_predictor("predictor.npz").inputs
    """
    predictor = read_archive(path, KIND, VERSION, Predictor, _from_older)
    if not _is_whole(predictor):
        raise InputError(f"{path} is damaged: its parts do not fit together. Restore it or train it again.")
    return predictor


def _from_older(header: dict[str, Any], arrays: Arrays) -> Any:
    """Version 2 lacks only fields that have defaults. Version 1 named each array by its brand's position."""
    if header["version"] == 2:
        return header["content"]
    for index, brand in enumerate(header["brands"].values()):
        if brand["network"]:
            brand["network"] |= {name: arrays[f"{index}.{name}"] for name in _ARRAYS}
    return header


def _is_whole(predictor: Predictor) -> bool:
    """Compiled code checks no index, so every size is checked here."""
    count = len(predictor.inputs)
    checks = [bool(predictor.brands), [*map(len, predictor.backup)] in ([], [count - 1] * (count - 1))]
    if not (0 < predictor.period < np.inf and np.isfinite(predictor.sample_time)):
        return False
    for brand in predictor.brands.values():
        if len(brand.paths) != count or not count:
            return False
        numbers = [brand.outlet, *brand.nominal, *(path.gain + path.response_time for path in brand.paths)]
        checks += [min(path.time_constant, path.second_time_constant) >= 0 for path in brand.paths]
        checks += [path.integrating == predictor.integrating for path in brand.paths if path.gain]
        checks += [len(brand.nominal) == count, bool(np.isfinite(numbers).all())]
        if (network := brand.network) is not None:
            taps = len(network.tap_input)
            checks += [
                network.weights.shape == (taps + network.units + 1, network.units),
                len(network.tap_lag) == len(network.tap_centre) == len(network.tap_scale) == taps,
                set(network.tap_input) <= set(range(count)),
                all(np.isfinite(getattr(network, array)).all() for array in _ARRAYS),
            ]
    return all(checks)
