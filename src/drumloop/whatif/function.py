"""`compare --log`."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from drumloop.analysis.trust import Trust
from drumloop.config.load import Source
from drumloop.control.controller import Controller
from drumloop.errors import InputError
from drumloop.logs.read import ReadOptions, Sources, source_paths
from drumloop.models.predictor import Predictor
from drumloop.options import given_options
from drumloop.simulation.plant import Plant, load_plant
from drumloop.storage import PathLike, check_outputs, write_csv
from drumloop.training.result import predictor_of
from drumloop.whatif.day import LogColumns, read_day
from drumloop.whatif.outcomes import AS_LOGGED, replay_all
from drumloop.whatif.result import WhatIf

REPORT, SCORES = "report.html", "scores.csv"
OTHER_LINE = 3.0  # a predictor whose gain is this many times the plant's, or less by as much, is not of that plant

# From a plant and a predictor to the controllers that suit them, the old one first, and why each other one does not.
Builder = Callable[[Plant, Predictor | None], tuple[list[Controller], dict[str, str]]]


def what_if(
    log: Sources,
    plant: Source,
    predictor: PathLike | Predictor | None,
    build: Builder,
    has_old: bool,
    out: PathLike | None,
    lang: str,
    options: Mapping[str, Any],
) -> WhatIf:
    for name in (REPORT, SCORES) if out is not None else ():
        check_outputs(source_paths(log), Path(out or "") / name)
    loaded, learnt = load_plant(plant), None if predictor is None else predictor_of(predictor)
    if learnt is not None:
        _require_same_line(loaded, learnt)
    day = read_day(log, loaded, learnt.provenance if learnt else {}, options)
    built, unsuited = build(day.plant, learnt)
    if any(one.name == AS_LOGGED for one in built):
        raise InputError(f"A controller is named {AS_LOGGED!r}, which stands for the log. Give it another name.")
    trust = Trust.of(loaded, learnt)
    found = WhatIf(day, trust, built, replay_all(day, built, trust), unsuited, built[0].name if has_old else None, lang)
    if out is None:
        return found
    from drumloop.whatif.page import write_what_if

    write_what_if(found, Path(out) / REPORT)
    write_csv(Path(out) / SCORES, found.to_frame())
    return found.with_files(scores=Path(out) / SCORES, report=Path(out) / REPORT)


def require_log(log: Sources | None, options: Mapping[str, Any], has_scenarios: bool) -> Sources:
    """`compare` works on a log or on scenarios. The options of the one are refused beside the other."""
    given = given_options(options, [one.name for group in (LogColumns, ReadOptions) for one in fields(group)])
    if log is None:
        option = next(iter(given)).replace("_", "-").replace("disturbances", "disturbance")
        raise InputError(f"--{option} is about a log, and there is none. Give --log, or leave it out.")
    if has_scenarios:
        raise InputError("Scenarios, limits and batch rules do not apply to a log. Leave them out, or else the log.")
    return log


def _require_same_line(plant: Plant, predictor: Predictor) -> None:
    """A predictor finds the log's columns by itself, so a forgotten --plant would pass unseen."""
    gain = predictor.first.paths[0].gain
    if not plant.first.identified and not 1 / OTHER_LINE < gain / plant.first.gain < OTHER_LINE:
        raise InputError(
            f"The predictor's gain is {gain:.3g} and that of plant {plant.name} is {plant.first.gain:.3g}, so they are "
            "not of one line. Give --plant the file identified from the same log."
        )
