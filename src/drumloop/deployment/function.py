"""`plc`: a controller as the values of a PLC's PID block, and a block's values as a controller."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from drumloop.analysis.trust import Trust
from drumloop.config.files import write_settings
from drumloop.config.load import Source, files_read
from drumloop.control.build import load_controller
from drumloop.control.gains import Gains
from drumloop.deployment.blocks import BLOCKS, Block, Wiring, block_name, values_of
from drumloop.deployment.check import check, gains_of, nearest_period
from drumloop.deployment.notes import (
    filter_change_notes,
    forced_changes,
    plant_note,
    scope_notes,
    span_note,
    travel_notes,
    wiring_notes,
)
from drumloop.deployment.old_values import change_notes, completed, law_of, old_notes, read_values
from drumloop.deployment.options import BlockOptions, check_agreement, check_options
from drumloop.deployment.result import PlcValues, Shown
from drumloop.deployment.source import EVERY_BRAND, likely_plant, pid_part, written_gains
from drumloop.deployment.values import Value, plain
from drumloop.errors import InputError
from drumloop.runs.commissioning import PredictorSource, build_controllers
from drumloop.simulation.plant import Plant, load_plant
from drumloop.storage import PathLike, check_outputs, write_csv

USUAL_CYCLE = 1.0


def plc(
    controller: Source | None = None,
    block: str = "",
    *,
    plant: Source | None = None,
    predictor: PredictorSource = None,
    span: float | None = None,
    valve: tuple[float, float] | None = None,
    cycle: float | None = None,
    percent: bool = False,
    dependent: bool = False,
    old: PathLike | Mapping[str, object] | None = None,
    out: PathLike | None = None,
) -> PlcValues:
    """Give the values to type into a PLC's PID block, simulated again as they were rounded.

    Args:
        controller: Without one, `old` is converted the other way.
        block: `fb41`, `pid-compact`, `logix-pid` or `pide`.
        plant: By default the one that the controller was tuned for, or the drum.
        predictor: A file from `train`, or a `Predictor`. By default one is learnt from a simulated log.
        span: The measurement's span. By default that of the plant's probe, or 100.
        valve: The valve at the output's 0 and 100%.
        cycle: The seconds between the block's calls. By default the controller's period.
        percent: A Siemens block sees its measurement in % of span.
        dependent: A Logix block uses dependent gains.
        old: What the PLC runs now: a controller, or the block's values by name.
        out: A CSV of the values or, without a controller, a controller file.

    Examples:
        >>> values = drumloop.plc({"kind": "pid", "kp": 10, "ti": 60}, "fb41", plant="fopdt").values
    """
    name = block_name(block)
    check_options(BLOCKS[name], dependent, valve, span=span, cycle=cycle)
    check_outputs(files_read(plant, [controller, old], predictor=predictor), out)
    asked = BlockOptions(name, span, valve, cycle, percent or BLOCKS[name].is_logix, dependent)
    if isinstance(old, Mapping):
        old = read_values(BLOCKS[name], old)
        asked = asked.scaled_by(old)
    loaded = None if plant is None else load_plant(plant)
    if controller is None:
        return _from_block(asked, old, loaded, out).with_files(out=out)
    result = _to_block(asked, controller, old, loaded, predictor)
    if out is not None:
        write_csv(out, result.to_frame())
    return result.with_files(out=out)


def _to_block(
    asked: BlockOptions, controller: Source, old: Any, plant: Plant | None, predictor: PredictorSource
) -> PlcValues:
    block, settings = BLOCKS[asked.name], load_controller(controller)
    pid, notes = pid_part(settings), list(scope_notes(settings, block))
    if plant is None:
        plant = likely_plant(controller, pid, predictor)
        if written_gains(pid):
            notes.append(plant_note(plant))
    built = build_controllers(plant, [pid], predictor)[0] if plant else None
    gains = gains_of(built) if built else written_gains(pid)
    first = next(iter(gains.values()))
    period = built.model.period if built else pid.period
    if not all(one.kp for one in gains.values()):
        raise InputError(f"controller {pid.name}: kp is 0, so a block would do nothing. Give it a gain.")
    limits = built.model.limits if built else (pid.low, pid.high)
    wiring = asked.wiring(plant, period or min(USUAL_CYCLE, first.td or math.inf), limits)
    values = _written(block, gains, wiring)
    laws = {brand: block.read(own, wiring) for brand, own in values.items()}
    entries = block.write(first, wiring)
    before: dict[str, dict[str, Value]] = {}
    if isinstance(old, Mapping):
        before = {brand: dict(old) for brand in values}
        entries |= {name: entry for name, entry in block.scaling.items() if name in old}
        kept = {name: old[name] for name in block.scaling if name in old}
        values = {brand: own | kept for brand, own in values.items()}
    elif old is not None:
        before = _old_values(asked, old, wiring.cycle, plant, predictor)
        notes += filter_change_notes(load_controller(old), pid)
    whole = {brand: completed(block, own, values[brand]) for brand, own in before.items() if brand in values}
    old_laws = {brand: law_of(block, own, wiring) for brand, own in whole.items()}
    checked = check(plant, built, laws, old_laws) if built and plant else None
    law = next(iter(laws.values()))
    notes.append(span_note(block, wiring, asked.span_on(plant)[1], first))
    notes += wiring_notes(wiring, first, None if built and built.model.samples_per_period == 1 else period)
    notes += [*forced_changes(_merged(gains), laws | {EVERY_BRAND: law}), *travel_notes(checked)]
    if whole:
        brand = next(iter(whole))
        if isinstance(old, Mapping):
            notes += old_notes(block, before[brand], whole[brand])
        notes += change_notes(block, before[brand], values[brand])
    if not before:
        notes.append("Write down the block's present values first. --old lists them here for a rollback.")
    return PlcValues(
        block=asked.name,
        title=block.title,
        brands=_shown(values),
        units={name: entry.unit for name, entry in entries.items()},
        gains=law.gains,
        span=wiring.span,
        cycle=law.cycle,
        notes=tuple(notes),
        hazards=block.hazards,
        old=_shown(before),
        check=checked,
        trust=Trust.of(plant, predictor),
    )


def _old_values(
    asked: BlockOptions, old: Source, cycle: float, plant: Plant | None, predictor: PredictorSource
) -> dict[str, dict[str, Value]]:
    settings = load_controller(old)
    pid = pid_part(settings)
    if not settings.is_plain_pid() or not (plant or written_gains(pid)):
        raise InputError(f"--old {settings.name} must be a PID with its gains. Or give the block's NAME=VALUE.")
    gains = gains_of(build_controllers(plant, [pid], predictor)[0]) if plant else written_gains(pid)
    wiring = replace(asked, cycle=pid.period).wiring(plant, cycle, (pid.low, pid.high))
    return _written(BLOCKS[asked.name], gains, wiring)


def _from_block(asked: BlockOptions, old: Any, plant: Plant | None, out: PathLike | None) -> PlcValues:
    block = BLOCKS[asked.name]
    if not isinstance(old, Mapping):
        raise InputError(f"Name a controller, or give the block's values as --old {block.terms[0]}=... to read them.")
    span, origin = asked.span_on(plant)
    if asked.percent and origin == "assumed":
        raise InputError(f"{block.title} works in % of span here, so its values mean nothing without --span.")
    wiring = asked.wiring(plant, USUAL_CYCLE, (None, None))
    fitting = block.write(Gains(plant.first.gain if plant else 1.0, 1.0), wiring)
    values = completed(block, old, values_of(fitting))
    law = law_of(block, values, wiring)
    check_agreement(block.cycle_name, law.cycle, "--cycle", asked.cycle)
    check_agreement(block.form_switch, old.get(block.form_switch), "--dependent", asked.dependent or None)
    wiring = replace(wiring, cycle=law.cycle, dependent=bool(values.get(block.form_switch)))
    units = {name: one.unit for name, one in (block.write(law.gains, wiring) | block.scaling).items()}
    notes = list(old_notes(block, old, values))
    if asked.percent:
        notes.append(f"The span is {span:g} ({origin}).")
    else:
        notes.append("The measurement is in its own units, so no span is used. For % of span, add --percent.")
    notes += wiring_notes(wiring, law.gains, None)
    if law.p_weight != 1 or (law.d_weight and law.gains.td):
        notes.append("The block weights the setpoint otherwise than drumloop's PID, so only setpoint changes differ.")
    if out is not None:
        period = nearest_period(law.cycle, plant) if plant else None
        if not plant and (asked.cycle or block.cycle_name in old) and law.cycle.is_integer():
            period = law.cycle  # most plants are sampled each second
        if period is None:
            notes.append("The controller file sets no period. Give --plant for the one nearest to the block's cycle.")
        elif not math.isclose(period, law.cycle):
            notes.append(f"The controller file's period is {period:g} s, a whole number of the plant's samples.")
        limits = zip(("low", "high"), block.limits, law.limits or (), strict=True)
        settings = {"kind": "pid", **law.gains._asdict(), "period": period}
        settings |= {key: limit for key, name, limit in limits if name in old}
        write_settings(out, settings, "\n".join([f"Read from {block.title}.", *notes]))
    shown = _shown({EVERY_BRAND: values})
    return PlcValues(asked.name, block.title, shown, units, law.gains, span, law.cycle, tuple(notes), is_read_back=True)


def _written(block: Block, gains: Mapping[str, Gains], wiring: Wiring) -> dict[str, dict[str, Value]]:
    return {brand: values_of(block.write(own, wiring)) for brand, own in gains.items()}


def _merged(by_brand: Mapping[str, Any]) -> Mapping[str, Any]:
    """One entry for all, where the brands do not differ."""
    own = list(by_brand.values())
    return {EVERY_BRAND: own[0]} if own and all(one == own[0] for one in own) else by_brand


def _shown(by_brand: Mapping[str, Mapping[str, Value]]) -> dict[str, Shown]:
    return {brand: {name: plain(value) for name, value in own.items()} for brand, own in _merged(by_brand).items()}
