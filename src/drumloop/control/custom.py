"""Users' own controllers, written in Python and called once a period."""

import math
import runpy
import sys
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any, Literal, NamedTuple

from pydantic import Field

from drumloop.arrays import Records
from drumloop.control.controller import Controller
from drumloop.control.gains import Gains
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.control.reading_filter import ReadingFilter, build_reading_filter
from drumloop.control.regulator import Regulator
from drumloop.control.settings import WithGains
from drumloop.engine import State, block
from drumloop.errors import InputError
from drumloop.models.dynamics import clamp
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import OUTLET
from drumloop.models.status import OK, SOLVER_FAILED


@dataclass(frozen=True)
class Context:
    """What a controller's factory is given. It is called again after a spell in manual or a change of brand."""

    period: float
    low: float
    high: float
    valve: float  # where the valve is now
    brand: str
    model: ProcessPath  # the learnt path from the valve to the outlet
    gains: Gains  # the file's, or designed for that path
    options: Mapping[str, Any]


class InPythonState(State):
    restart: bool


@block
class InPython(NamedTuple):
    filter: ReadingFilter
    state: Records[InPythonState]

    def move(self, observer: Observer, setpoint: float, valve: float, tracking: bool) -> tuple[float, int]:
        self.state[0].restart |= tracking
        self.filter.filtered(observer.state[0].outlet, observer.state[0].restarted)
        return math.nan, OK


class PythonSettings(WithGains):
    kind: Literal["python"]
    complexity = 7
    has_pid = suits_integrators = True
    strength = None  # its Ms is not known

    factory: str  # "module:name" or "file.py:name"
    options: dict[str, Any] = Field(default_factory=dict)

    def build(self, model: ControllerModel) -> Controller:
        gains = self.gains(model)
        by_brand, finisher = [one._asdict() for one in gains], partial(UserController, self, model, gains)
        law = InPython(build_reading_filter(self.filter_pole(model.period)), InPythonState.records())
        return Controller(model, law, by_brand, finisher=finisher)


class UserController:
    """Calls `step(setpoint, readings)` on guarded period means, and keeps its answer within the limits."""

    def __init__(
        self, settings: PythonSettings, model: ControllerModel, gains: list[Gains], regulator: Regulator
    ) -> None:
        self._name, self._factory, self._options = settings.factory, _load(settings.factory), settings.options
        self._model, self._gains, self._names = model, gains, model.predictor.inputs
        observer = regulator.observer
        self._inputs, self._restart = observer.inputs, regulator.law.state["restart"]
        self._brand, self._outlet = observer.model.state["brand"], regulator.law.filter.output
        self._setpoint, self._command = regulator.state["setpoint"], regulator.state["command"]
        self._built_for = -1

    def __call__(self) -> tuple[float, int]:
        try:
            with redirect_stdout(sys.stderr):  # a print in the user's code must not spoil --json
                return self._move()
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            where = "" if place.filename == __file__ else f" in {place.filename}, line {place.lineno}"
            raise InputError(f"factory {self._name} failed{where}: {error!r}. Mend its code.") from error

    def _move(self) -> tuple[float, int]:
        brand = self._brand.item()
        if self._restart.item() or brand != self._built_for:
            model, valve = self._model, self._command.item()
            name, learnt = list(model.predictor.brands.items())[brand]
            context = Context(
                model.period, *model.limits, valve, name, learnt.paths[0], self._gains[brand], self._options
            )
            self._controller = self._factory(context)
            self._restart[0], self._built_for = False, brand
        readings = dict(zip(self._names, self._inputs.tolist(), strict=True))
        readings[OUTLET] = self._outlet.item()
        command = self._controller.step(self._setpoint.item(), readings)
        if command is None or not math.isfinite(command):
            return self._command.item(), SOLVER_FAILED
        return clamp(float(command), *self._model.limits), OK


def _load(factory: str) -> Any:
    home, _, name = factory.rpartition(":")
    try:
        with redirect_stdout(sys.stderr):
            return (runpy.run_path(home) if home.endswith(".py") else vars(import_module(home)))[name]
    except Exception as error:
        raise InputError(
            f'factory: cannot load {factory!r} ({error}). Write "file.py:Name" or "package.module:Name".'
        ) from error
