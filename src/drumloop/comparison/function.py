"""`compare`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drumloop.analysis.quality import BatchRules
from drumloop.analysis.trust import Trust
from drumloop.comparison.limits import read_limits
from drumloop.comparison.outcomes import on_other_brands, run_scenarios
from drumloop.comparison.result import Comparison
from drumloop.config.load import Source, listed, named_apart
from drumloop.control.build import DEFAULT_CONTROLLERS, load_controller
from drumloop.control.controller import Controller
from drumloop.errors import InputError, UnsuitedController
from drumloop.progress import OnProgress, reports_progress
from drumloop.runs.commissioning import PredictorSource, build_controllers
from drumloop.simulation.plant import Plant, load_plant
from drumloop.simulation.scenario import default_scenarios, load_scenario
from drumloop.storage import PathLike, check_report_folder

if TYPE_CHECKING:
    from drumloop.logs.read import Sources
    from drumloop.whatif.result import WhatIf

MAX_SEEDS = 10_000
LANGUAGES = ("en", "zh")


@reports_progress
def compare(
    scenarios: Source | Sequence[Source] = (),
    plant: Source = "drum",
    controllers: Source | Sequence[Source] = (),
    predictor: PredictorSource = None,
    seeds: int = 20,
    out: PathLike | None = None,
    *,
    limits: Mapping[str, float | str] | None = None,
    old: Source | None = None,
    batch: Mapping[str, float | str] | None = None,
    runs: int | None = None,
    lang: str = "en",
    log: "Sources | None" = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> "Comparison | WhatIf":
    """Simulate each controller through each scenario, and say which to use.

    Production runs on every brand, and the limits and the verdict must hold for each.

    Args:
        scenarios: Bundled names, files or dicts. By default every bundled one that the plant can have.
        plant: A bundled name, a file, or a dict with a file's keys.
        controllers: Given in the same ways. By default every bundled one but `simple-pid`.
        predictor: A file from `train`, or a `Predictor`. By default one is learnt from a simulated log.
        seeds: The runs of each scenario.
        out: A folder for the report and its CSV files.
        limits: As in `{"std": 0.1, "batch:ppk": 1.33}`.
        old: The controller that the line runs today.
        batch: The plant's rules for a batch, as in `{"head": 90}`.
        runs: The mismatched plants of the robustness study. By default as many as `seeds`.
        lang: `en` or `zh`.
        log: A recorded day to replay under each controller, in the place of scenarios. It is given as to `assess`.
        progress: Gets each step's label and the share that is done. Returning False cancels.
        **options: With `log`, those of `LogColumns` and `ReadOptions`. By default as the plant file stored them.

    Examples:
        >>> result = drumloop.compare("production-hour", controllers=["pid", "pid-ff"])
        >>> best, table = result.verdict.best, result.to_frame()
    """
    runs = seeds if runs is None else runs
    lang = lang.casefold()[:2]
    for option, count, least in (("seeds", seeds, 1), ("runs", runs, 0)):
        if not least <= count <= MAX_SEEDS:
            raise InputError(f"--{option} is {count}. Give {least} to {MAX_SEEDS:,}; `sweep` is for more than that.")
    if lang not in LANGUAGES:
        raise InputError(f"--lang must be {' or '.join(LANGUAGES)}.")
    check_report_folder(out)
    if log is not None or any(one is not None for one in options.values()):
        from drumloop.whatif.function import require_log, what_if

        log = require_log(log, options, has_scenarios=bool(listed(scenarios) or limits or batch))
        new, has_old = _contenders(controllers, old), old is not None
        return what_if(
            log, plant, predictor, lambda on, model: _build_suited(on, new, model, has_old), has_old, out, lang, options
        )
    loaded = load_plant(plant)
    wanted = named_apart(map(load_scenario, listed(scenarios))) or default_scenarios()
    skipped = {one.name: reason for one in wanted if (reason := one.lacks(loaded))}
    possible = [one for one in wanted if one.name not in skipped]
    fitted = [one.fitted_to(loaded) for one in possible or wanted]  # with none possible, this refuses the first
    bounds = read_limits(limits or {}, [one.name for one in fitted], loaded)
    rules = BatchRules.of(loaded, batch)
    built, unsuited = _build_suited(loaded, _contenders(controllers, old), predictor, old is not None)
    again = [each for one in fitted for each in on_other_brands(loaded, one)]
    everywhere = run_scenarios(loaded, fitted + again, built, seeds, rules)
    old_name = None if old is None else built[0].name
    trust = Trust.of(loaded, predictor)
    comparison = Comparison(
        loaded, trust, built, everywhere, seeds, rules, skipped, unsuited, bounds, old_name, runs, lang
    )
    if out is None:
        return comparison
    from drumloop.comparison.page import REPORT, SCORES, write_comparison

    write_comparison(comparison, Path(out))
    return comparison.with_files(scores=Path(out) / SCORES, report=Path(out) / REPORT)


def _build_suited(
    plant: Plant, contenders: list[Any], predictor: PredictorSource, has_old: bool
) -> tuple[list[Controller], dict[str, str]]:
    """The controllers that can work on this plant, and why each of the others cannot. The old one is needed."""
    with suppress(UnsuitedController):
        return build_controllers(plant, contenders, predictor), {}
    built, unsuited = [], {}
    for settings in contenders:
        try:
            built += build_controllers(plant, [settings], predictor)
        except UnsuitedController as refusal:
            is_old, is_last = has_old and settings is contenders[0], settings is contenders[-1]
            if is_old or (is_last and len(built) == has_old):
                raise
            unsuited[settings.name] = str(refusal)
    return built, unsuited


def _contenders(controllers: Source | Sequence[Source], old: Source | None) -> list[Any]:
    """The old controller comes first, and gives way where its name is taken."""
    new = [load_controller(one) for one in listed(controllers) or DEFAULT_CONTROLLERS]
    if old is None:
        return named_apart(new)
    present = load_controller(old)
    if not (new := [one for one in new if one != present]):
        raise InputError(f"--old {present.name} is the only controller. Name a new one beside it.")
    if present.name in [one.name for one in new]:
        present = present.model_copy(update={"name": f"{present.name}-old"})
    return named_apart([present, *new])
