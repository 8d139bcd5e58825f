"""A log, made ready for a replay on a plant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import isclose
from typing import Any

import numpy as np

from drumloop.analysis.quality import EMPTY
from drumloop.arrays import Flags, Floats, Ints, runs
from drumloop.control.controller import Controller
from drumloop.control.model import ControllerModel
from drumloop.control.orders import Orders
from drumloop.errors import InputError
from drumloop.logs.filters import fill_short_gaps
from drumloop.logs.read import ReadOptions, Sources
from drumloop.logs.stretches import BRIEF, held_labels
from drumloop.logs.table import match_column
from drumloop.models.recipe import OUTLET, THROUGHPUT, VALVE
from drumloop.options import sort_options
from drumloop.production.finding import Production, Target
from drumloop.production.manual import manual_and_limits
from drumloop.production.reading import read_production
from drumloop.simulation.plant import Plant
from drumloop.whatif.loop import Recorded

SHUT = 0.01  # of the valve's span


@dataclass(frozen=True)
class LogColumns:
    """The keywords with which `compare` names the columns of a `log`.

    Attributes:
        input: The column of what is moved.
        output: The column of what is controlled.
        disturbances: Their columns; `"inlet_flow=WT100"` also names one as the plant does.
        brand: The column of the product being run.
        mode: The column that says manual or automatic.
        setpoint: Its column, a number, or a number for each brand.
        spike: The outlet's largest believable jump.
    """

    input: str | None = None
    output: str | None = None
    disturbances: Sequence[str] = ()
    brand: str | None = None
    mode: str | None = None
    setpoint: str | Target | None = None
    spike: float | None = None


@dataclass(frozen=True, eq=False)
class Day:
    made: Production
    plant: Plant  # sampled as the log is
    own_sample_time: float  # the plant file's
    manual: Flags  # an operator had the valve

    @property
    def unknown_brands(self) -> list[str]:
        """Those of the log that the plant lacks."""
        known = [name.casefold() for name in self.plant.brands]
        return [name for name in self.made.brand_rows if name.casefold() not in known]

    def signal(self, name: str, reader: str) -> Floats:
        log = self.made.log
        column = self.made.columns.signals.get(name) or match_column(log.columns, name)
        if column is None:
            raise InputError(
                f"{log.source} has no column for {name}, which {reader} reads. "
                f"Name it with --disturbance {name}=COLUMN."
            )
        return log.signal(column, "--disturbance")

    def readings(self, controller: Controller) -> Floats:
        """[row, signal]"""
        readings = np.empty((len(self.made.log), len(controller.signals)))
        for index, name in enumerate(controller.signals):
            readings[:, index] = self.signal(name, controller.name)
        return readings

    def recorded(self, model: ControllerModel) -> Recorded:
        made, recipe = self.made, self.plant.recipe
        reading, leaf = made.log.signal(made.columns.signals[OUTLET]), made.phase != EMPTY
        valve, unknown = self._valve()
        manual = self.manual | unknown
        if THROUGHPUT in recipe.signals and THROUGHPUT in made.columns.signals:
            stopped = recipe.is_stopped(made.log.signal(made.columns.signals[THROUGHPUT]))
        else:  # no controller could tell that the line stands, so none is left to wind up on it
            stopped, manual = np.zeros(len(valve), dtype=bool), manual | ~(made.running & leaf)
        interlocked = stopped & (valve <= recipe.low + SHUT * recipe.span)
        setpoint, brand = self._orders(model, reading)
        probe_works = np.isfinite(made.reading)
        return Recorded(valve, reading.copy(), setpoint, brand, manual, interlocked, stopped, leaf, probe_works)

    def _valve(self) -> tuple[Floats, Flags]:
        """The logged command, held through gaps, and the gaps that are too long to say what it was."""
        made, recipe = self.made, self.plant.recipe
        known = recipe.is_valve(made.valve)
        if known[made.steady].sum() <= np.isfinite(made.valve[made.steady]).sum() / 2:
            raise InputError(
                f"{made.columns.signals[VALVE]} is mostly missing, or outside the {recipe.low:g} to {recipe.high:g} of "
                f"plant {self.plant.name}'s valve. Give --plant the file that `drumloop identify` wrote for this line."
            )
        valve = np.where(known, made.valve, np.nan)
        unknown = np.isnan(fill_short_gaps(valve, max(int(BRIEF / made.log.dt), 1)))
        return np.nan_to_num(fill_short_gaps(valve, len(valve)), nan=valve[np.argmax(known)]), unknown

    def _orders(self, model: ControllerModel, reading: Floats) -> tuple[Floats, Ints]:
        """The setpoint and the brand as a controller on the line would take them."""
        orders, brands = Orders(model), held_labels(self.made.log, self.made.columns.brand)
        given = self.made.setpoint
        changes = (np.diff(brands.codes) != 0) | (np.diff(np.nan_to_num(given)) != 0)
        starts = np.flatnonzero(np.append(True, changes))
        setpoints, places = np.empty(len(starts)), np.empty(len(starts), dtype=np.int64)
        for index, (row, code) in enumerate(zip(starts.tolist(), brands.codes[starts].tolist(), strict=True)):
            orders.take(given.item(row), {"brand": brands.names[code]} if code >= 0 else {}, reading.item(row))
            setpoints[index], places[index] = orders.setpoint, orders.brand
        lengths = np.diff(starts, append=len(given))
        return np.repeat(setpoints, lengths), np.repeat(places, lengths)


def read_day(log: Sources, plant: Plant, provenance: Mapping[str, Any], options: Mapping[str, Any]) -> Day:
    """An option that is not given is as the plant file stored it, or else as the predictor's log had it."""
    stored = plant.log.model_dump(exclude_none=True) or _options_of_training(provenance)
    given = {key: value for key, value in options.items() if value is not None}
    columns, reading = sort_options(stored | given, LogColumns, ReadOptions)
    made = read_production(log, reading, **vars(columns))
    sampled = plant
    if not isclose(made.log.dt, plant.sample_time):
        sampled = Plant.model_validate(plant.model_dump() | {"sample_time": made.log.dt})
    return Day(made, sampled, plant.sample_time, _manual(made))


def _manual(made: Production) -> Flags:
    """As logged, or else guessed from a valve that stands still.

    One that stands through a stop is a controller waiting for leaf. One that always stands has no controller yet.
    """
    manual, _ = manual_and_limits(made, None)
    for spell in () if made.columns.mode else runs(manual):
        manual[spell] = made.running[spell].all() and spell != slice(0, len(manual))
    return manual


def _options_of_training(provenance: Mapping[str, Any]) -> dict[str, Any]:
    signals = dict(provenance.get("columns", {}))
    options = {"input": signals.pop(VALVE, None), "output": signals.pop(OUTLET, None)}
    options["disturbances"] = [f"{name}={column}" for name, column in signals.items()]
    # A column of the usual name is found without being named, and this log may do without it.
    options |= {key: provenance.get(key) for key in ("brand", "mode") if provenance.get(key) != key}
    return options | {key: provenance.get(key) for key in ("time", "dt")}
