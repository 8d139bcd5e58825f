"""`tune`."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from drumloop.analysis.box import Range
from drumloop.analysis.trust import WIDEST_BOX, Trust
from drumloop.config.files import bundled_names, write_settings
from drumloop.config.load import Source, files_read, listed
from drumloop.control.build import load_controller
from drumloop.control.settings import ControllerSettings
from drumloop.errors import InputError
from drumloop.progress import OnProgress, reports_progress
from drumloop.runs.commissioning import PredictorSource, build_controllers
from drumloop.simulation.plant import Plant, load_plant
from drumloop.storage import PathLike, check_outputs
from drumloop.threads import one_thread
from drumloop.tuning.checking import checked, left_alone
from drumloop.tuning.curves import curves_of
from drumloop.tuning.limits import Limits
from drumloop.tuning.present import no_stricter_than
from drumloop.tuning.result import Tuning
from drumloop.tuning.rules import SHARPEST_DERIVATIVE
from drumloop.tuning.scenarios import has_own_disturbances, scenarios_of
from drumloop.tuning.tuner import Tuner

LEAST_MS, MOST_MS = 1.05, 4.0
TRAVEL_FACTOR = 3.0  # times the travel of the user's present settings
PERIODS_A_DELAY = 40  # sampling then adds about 5% to the load error of a quick loop
MOST_PERIODS_A_RESPONSE = 1000


@reports_progress
@one_thread()
def tune(
    plant: Source = "drum",
    controller: Source = "pid",
    scenarios: Source | Sequence[Source] = (),
    ms: float | None = None,
    out: PathLike | None = None,
    predictor: PredictorSource = None,
    *,
    travel: float | None = None,
    robust: bool = False,
    gain_range: Range | None = None,
    delay_range: Range | None = None,
    pi: bool = False,
    per_brand: bool | None = None,
    report: PathLike | None = None,
    progress: OnProgress | None = None,
) -> Tuning:
    """Find the settings with the least simulated IAE on the plant file, within the limits on Ms and travel.

    Args:
        plant: A bundled name, a file, or a dict with a file's keys.
        controller: The present settings. Gains of your own are kept, unless others are surely better.
        scenarios: By default the plant's own disturbances, and the steps that suit the controller.
        ms: The limit on Ms. By default the controller file's.
        out: The controller file to write. If a limit cannot be met, none is, and `problem` says which.
        predictor: A file from `train`, or a `Predictor`. By default one is learnt from a simulated log.
        travel: The limit on the valve's travel in any one scenario, or `math.inf` for none. By default it is
            3 times that of your own present settings.
        robust: Hold `ms` over the whole box of gain and delay.
        gain_range: The box's gains.
        delay_range: The box's delays, in seconds.
        pi: Use no derivative.
        per_brand: Tune a schedule, or else one set of gains. By default the controller keeps its form.
        report: An HTML page of margins and plots.
        progress: Gets each step's label and the share that is done. Returning False cancels.

    Examples:
        >>> tuning = drumloop.tune("fopdt", "pid", ms=1.4)
        >>> gains = tuning.kp, tuning.ti, tuning.td
    """
    check_outputs(files_read(plant, [controller], listed(scenarios), predictor), out, report)
    loaded, settings = load_plant(plant), load_controller(controller)
    if settings.strength is None:
        raise InputError(
            f"controller {settings.name} cannot be tuned, since its Ms is not known, as with Python code. "
            "Tune `pid`, and copy its gains."
        )
    limits = _limits(loaded, settings.ms if ms is None else ms, travel, robust, gain_range, delay_range)
    limits = replace(limits, trust=Trust.of(loaded, predictor))
    doubt = _doubt(limits)
    if doubt and not _is_users_own(settings):
        raise InputError(doubt)
    is_quick = _may_be_quick(settings, loaded, limits)
    if is_quick and settings.period is None and not settings.uses_network:
        settings = settings.model_copy(update={"period": _quick_period(loaded)})
    schedule = _is_schedule(loaded, settings, per_brand, robust)
    # A default design on a plant that was written by hand is a textbook problem, which a step in the load states.
    is_real = bool(limits.trust.brands) or _is_users_own(settings)
    by_production = is_real and has_own_disturbances(loaded) and not listed(scenarios)
    fitted = scenarios_of(loaded, settings, listed(scenarios), by_production)
    [present] = build_controllers(loaded, [settings], predictor)
    is_running = _is_users_own(settings) and all(map(np.any, present.feedback))
    if is_running:
        limits = no_stricter_than(present, loaded, limits)
        limits = replace(limits, travel_factor=TRAVEL_FACTOR if travel is None else None)
    pi_only = pi or not getattr(settings, "has_derivative", True)
    keeps_quick = is_quick and not (limits.has_travel or listed(scenarios))
    tuner = Tuner(loaded, present, fitted, limits, schedule, pi_only, keeps_quick, is_running, by_production)
    tuning = left_alone(tuner, doubt) if doubt else checked(tuner)
    if out is not None and tuning.passed:
        _write(out, tuning, plant)
    if report is not None:
        from drumloop.tuning.page import write_tuning

        write_tuning(tuning, curves_of(tuner, tuning.settings), report)
    return tuning.with_files(out=out if tuning.passed else None, report=report)


def _limits(
    plant: Plant, ms: float, travel: float | None, robust: bool, gains: Range | None, delays: Range | None
) -> Limits:
    if not LEAST_MS <= ms <= MOST_MS:
        raise InputError(
            f"--ms is {ms:g}, and that limit on Ms cannot be used: any feedback through a dead time has an Ms above 1, "
            f"and a loop above {MOST_MS:g} is close to unstable. Give {LEAST_MS:g} to {MOST_MS:g}."
        )
    if travel is not None and not travel > 0:
        raise InputError(f"--travel is {travel:g}, and no controller can meet that limit on travel. Give more than 0.")
    own = plant.first.path
    if gains is not None and not all(0 < one / own.gain <= WIDEST_BOX for one in gains):
        raise InputError(
            f"--gain-range is {gains[0]:g} to {gains[1]:g}, and the plant's gain is {own.gain:g}. "
            f"Give two gains of that sign, and at most {WIDEST_BOX:g} times that size."
        )
    if delays is not None and not all(0 <= one <= WIDEST_BOX * own.response_time for one in delays):
        raise InputError(
            f"--delay-range is {delays[0]:g} to {delays[1]:g}. "
            f"Give seconds from 0 to {WIDEST_BOX * own.response_time:g}."
        )
    gains = gains and (min(gains, key=abs), max(gains, key=abs))
    travel = None if travel == math.inf else travel
    return Limits(float(ms), travel, robust, gains, delays and (min(delays), max(delays)))


def _doubt(limits: Limits) -> str | None:
    """No new gains are safe for a path of unknown sign, or with a delay that may be any length."""
    mend = "Log the step test that `drumloop identify` advises, and identify again. Or give what you know as"
    for brand, one in limits.trust.brands.items():
        whose, intervals = f"The model of brand {brand} is {one.evidence.verdict}", one.evidence.intervals
        if limits.gain is None and one.gain_share >= 1:
            return (
                f"{whose}: its gain is {one.path.gain:.3g} ± {intervals.gain:.3g}, so even the sign is unknown and no "
                f"tuning is safe. {mend} --gain-range."
            )
        if limits.delay is None and intervals.delay > one.seconds("delay"):
            return (
                f"{whose}: its delay is {one.path.delay:.3g} ± {intervals.delay:.3g} s, which is too uncertain to "
                f"tune for. {mend} --delay-range."
            )
    return None


def _is_users_own(settings: Any) -> bool:
    """Whether the file sets the loop's strength. Otherwise that is designed, and runs on no line yet."""
    tables = [settings, *getattr(settings, "brands", {}).values()]
    return any(getattr(one, settings.strength) is not None for one in tables)


def _may_be_quick(settings: ControllerSettings, plant: Plant, limits: Limits) -> bool:
    """Whether it is a PID that is to come near the best one against a load. That takes a model to rely on."""
    is_plain = plant.kind == "drum" or limits.is_plain(plant)
    return settings.feedback_is_pid and not is_plain and limits.trust.allows_sign_off


def _quick_period(plant: Plant) -> float:
    """One that adds little to the dead time."""
    paths = [brand.path for brand in plant.brands.values()]
    unavoidable = min(path.delay + path.faster / SHARPEST_DERIVATIVE for path in paths) + plant.outlet.lag
    by_delay = unavoidable / PERIODS_A_DELAY
    by_response = max(path.response_time for path in paths) / MOST_PERIODS_A_RESPONSE
    samples = max(math.floor(by_delay / plant.sample_time), math.ceil(by_response / plant.sample_time), 1)
    return samples * plant.sample_time


def _is_schedule(plant: Plant, settings: Any, asked: bool | None, robust: bool) -> bool:
    """By default a controller keeps its form. Gains that are left out are designed per brand: a schedule."""
    if not hasattr(settings, "brands"):
        if asked:
            raise InputError(f"--per-brand: {settings.name} is an MPC, whose weights serve every brand. Leave it out.")
        return False
    has_schedule = bool(settings.brands) or (settings.kp is None and not robust)
    return len(plant.brands) > 1 and (has_schedule if asked is None else asked)


def _write(out: PathLike, tuning: Tuning, plant: Source) -> None:
    kept = tuning.settings.model_dump(exclude_defaults=True, exclude={"name", "description", "plant"})
    scenarios = ", ".join(tuning.candidates["tuned"].iae)
    head = {"kind": tuning.settings.kind, "description": f"Tuned for {tuning.plant.name} on {scenarios}"}
    where = "Over the plant file's box" if tuning.limits.robust else "On the plant file"
    comment = f"From `drumloop tune`. {where}, Ms is {tuning.ms:.3f}."
    if tuning.kept:
        comment += "\nThese are the present settings, since no others were surely better."
    elif not tuning.limits.trust.allows_sign_off:
        comment += f"\nThe model was {tuning.limits.trust.verdict}, so these gains are cautious and not signed off."
    if kept.get("brands"):
        comment += "\nThe gains at the top are the first brand's."
    # A path is kept relative to the file, so that the two can move together.
    is_file = isinstance(plant, str | os.PathLike) and str(plant).casefold() not in bundled_names("plants")
    name = Path(os.path.relpath(str(plant), Path(out).parent)).as_posix() if is_file else tuning.plant.name
    write_settings(out, head | {"plant": name, "ms": tuning.limits.ms} | kept, comment)
