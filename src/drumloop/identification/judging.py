"""A log's brands, identified and judged."""

import math
from collections.abc import Mapping
from types import MappingProxyType

from drumloop.identification.brand_fit import fit_brand, why_unfit
from drumloop.identification.plant_file import physical_paths, plant_settings, valve_limits
from drumloop.identification.preparing import Prepared
from drumloop.identification.result import Identification, IdentifiedBrand
from drumloop.identification.spectrum import TooFewRowsError
from drumloop.identification.step_test import StepTest, plan_step_test
from drumloop.identification.verdict import judge
from drumloop.logs.filters import noise_level
from drumloop.models.evidence import worst_grade
from drumloop.models.path import Model, ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.progress import progress_of
from drumloop.threads import one_thread

_UNKNOWN = ProcessPath(math.nan, math.nan, math.nan)


@one_thread()
def identify_log(
    prepared: Prepared,
    closed_loop: bool | None = None,
    limits: tuple[float, float] | None = None,
    model: Model | None = None,
) -> Identification:
    dataset = prepared.dataset
    limits = valve_limits(dataset, limits)
    brands = {}
    with progress_of("Identifying", len(dataset.brands)) as advance:
        for name in dataset.brands:
            try:
                brands[name] = _identify_brand(prepared, name, closed_loop, model)
            except TooFewRowsError as error:
                brands[name] = IdentifiedBrand("unusable", (str(error),))
            advance(1)
    name = max(brands, key=lambda one: (brands[one].verdict != "unusable", dataset.length(one)))
    main = brands[name]
    path = main.paths.get(VALVE, _UNKNOWN)
    # A plant has one sign of gain, integrates or does not, and begins with the brand that its scenarios run on.
    usable = {
        brand: one
        for brand, one in sorted(brands.items(), key=lambda item: item[0] != name)
        if one.verdict != "unusable" and _is_alike(one.paths[VALVE], path)
    }
    fits = {brand: one.fit for brand, one in usable.items() if one.fit}
    evidence = {brand: one.evidence for brand, one in usable.items()}
    doubts = [f"Brand {brand} is {one.verdict}." for brand, one in brands.items() if one.verdict != main.verdict]
    odd = [brand for brand, one in brands.items() if one.verdict != "unusable" and brand not in usable]
    doubts += [
        f"Brand {brand} is left out, since its gain has the other sign or its model another kind." for brand in odd
    ]
    return Identification(
        path,
        main.rmse,
        main.verdict,
        " ".join([*main.reasons, *doubts]),
        name,
        MappingProxyType(brands),
        _step_test(prepared, brands, main, limits),
        plant_settings(prepared, fits, evidence, limits) if usable else None,
        MappingProxyType(fits),
        prepared,
    )


def _is_alike(path: ProcessPath, other: ProcessPath) -> bool:
    return path.gain * other.gain > 0 and path.integrating == other.integrating


def _step_test(
    prepared: Prepared, brands: Mapping[str, IdentifiedBrand], main: IdentifiedBrand, limits: tuple[float, float]
) -> StepTest | None:
    if all(one.verdict == "good" for one in brands.values()):
        return None
    if main.fit is None or main.intervals[VALVE].gain >= abs(main.fit.path.gain):
        return plan_step_test(prepared.dataset, None, 0.0, limits)
    scatter = noise_level(main.fit.whole.residual) if main.fit.path.integrating else main.rmse
    return plan_step_test(prepared.dataset, main.fit.path, scatter, limits, main.stiction or 0.0)


def _identify_brand(prepared: Prepared, brand: str, closed_loop: bool | None, model: Model | None) -> IdentifiedBrand:
    dataset, columns = prepared.dataset, prepared.columns
    if reason := why_unfit(dataset, brand):
        return IdentifiedBrand("unusable", (reason,))
    fit = fit_brand(dataset, brand, closed_loop, model)
    judged = judge(fit, [columns.signals[name] for name in dataset.inputs], prepared.log.time)
    found = list(judged.findings)
    if columns.named:
        found += [("weak", f"{columns.signals[name]} {why}, so it has no path.") for name, why in prepared.idle.items()]
    grade = worst_grade(grade for grade, _ in found)
    held_out, last_value = fit.held_out_errors if grade != "unusable" else (math.nan, math.nan)
    summary = f"The gain is known to within {judged.intervals.gain / max(abs(fit.path.gain), 1e-300):.1%}."
    if not fit.path.integrating:
        summary += (
            f" On held-out data the free run misses by {held_out:.3g}, and holding the last value by {last_value:.3g}."
        )
    return IdentifiedBrand(
        grade,
        tuple(text for _, text in found) or (summary,),
        MappingProxyType(physical_paths(fit)),
        MappingProxyType(dict(zip(dataset.inputs, (judged.intervals, *fit.whole.intervals[1:]), strict=True))),
        fit.rmse,
        held_out,
        last_value,
        fit.closed_loop,
        judged.fault.where if judged.fault and judged.fault.cause == "stiction" else None,
        fit,
    )
