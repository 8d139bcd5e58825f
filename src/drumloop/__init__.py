"""Simulate, tune and monitor closed-loop process control with long dead times."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that `drumloop --help` loads neither numba nor torch.
_HOMES = {
    "InputError": "errors",
    "Cancelled": "progress",
    "Stepper": "runs.stepper",
    "simulate": "runs.simulating",
    "compare": "comparison.function",
    "init": "config.bundled",
    "to_control": "simulation.systems",
    "from_control": "simulation.systems",
    "clean": "logs.cleaning",
    "assess": "assessment.function",
    "identify": "identification.function",
    "train": "training.function",
    "replay": "training.function",
    "preset": "training.presetting",
    "load_predictor": "models.predictor_file",
    "tune": "tuning.function",
    "sweep": "sweeps.function",
    "plc": "deployment.function",
    "forecast": "monitor.tasks",
    "classify": "monitor.tasks",
    "life": "monitor.tasks",
    "diagnose": "monitor.tasks",
    "dataset": "datasets.tables",
    "serve": "live.serving",
    "record": "live.recording",
    "shadow": "live.shadow_run",
    "update": "live.upkeep",
    "versions": "live.promoting",
    "promote": "live.promoting",
    "rollback": "live.promoting",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'drumloop' has no attribute {name!r}")
    return getattr(import_module(f"drumloop.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
