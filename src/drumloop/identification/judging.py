"""A log's brands, identified and judged."""

import math
from types import MappingProxyType

import numpy as np

from drumloop.identification.brand_fit import fit_brand, why_unfit
from drumloop.identification.plant_file import physical_paths, plant_settings, valve_limits
from drumloop.identification.preparing import Prepared
from drumloop.identification.result import Identification, IdentifiedBrand
from drumloop.identification.verdict import COVERAGE, findings, plan_step_test, worst
from drumloop.logs.filters import noise_level
from drumloop.models.path import ProcessPath
from drumloop.models.recipe import VALVE
from drumloop.progress import progress_of
from drumloop.threads import one_thread

_UNKNOWN = ProcessPath(math.nan, math.nan, math.nan)


@one_thread()
def identify_log(
    prepared: Prepared, closed_loop: bool | None = None, limits: tuple[float, float] | None = None
) -> Identification:
    dataset = prepared.dataset
    limits = valve_limits(dataset, limits)
    brands = {}
    with progress_of("Identifying", len(dataset.brands)) as advance:
        for name in dataset.brands:
            brands[name] = _identify_brand(prepared, name, closed_loop)
            advance(1)
    name = max(brands, key=lambda one: (brands[one].verdict != "unusable", dataset.length(one)))
    main = brands[name]
    path = main.paths.get(VALVE, _UNKNOWN)
    # A plant has one sign of gain, and begins with the brand that its scenarios run on.
    usable = {
        brand: one.fit
        for brand, one in sorted(brands.items(), key=lambda item: item[0] != name)
        if one.fit and one.verdict != "unusable" and one.fit.path.gain * path.gain > 0
    }
    doubts = [f"Brand {brand} is {one.verdict}." for brand, one in brands.items() if one.verdict != main.verdict]
    plan = None
    if worst([one.verdict for one in brands.values()]) != "good":
        scatter = main.rmse if usable else noise_level(dataset.stretches[0].outlet)
        plan = plan_step_test(path if usable else None, scatter, limits[1] - limits[0], dataset.sample_time)
    return Identification(
        path.gain,
        path.time_constant,
        path.delay,
        main.rmse,
        main.verdict,
        " ".join([*main.reasons, *doubts]),
        name,
        MappingProxyType(brands),
        plan,
        plant_settings(prepared, usable, limits) if usable else None,
        MappingProxyType(usable),
        prepared,
    )


def _identify_brand(prepared: Prepared, brand: str, closed_loop: bool | None) -> IdentifiedBrand:
    dataset, columns = prepared.dataset, prepared.columns
    if reason := why_unfit(dataset, brand):
        return IdentifiedBrand("unusable", (reason,))
    fit = fit_brand(dataset, brand, closed_loop=closed_loop)
    found = findings(fit, [columns.signals[name] for name in dataset.inputs])
    if columns.named:
        found += [("weak", f"{columns.signals[name]} {why}, so it has no path.") for name, why in prepared.idle.items()]
    grade = worst([grade for grade, _ in found])
    held_out, last_value = fit.held_out_errors if grade != "unusable" else (math.nan, math.nan)
    widths = [
        ProcessPath(*(COVERAGE * np.array([one.gain, one.time_constant, one.delay])).tolist())
        for one in fit.whole.errors
    ]
    summary = (
        f"The gain is known to within {widths[0].gain / max(abs(fit.path.gain), 1e-300):.1%}. On held-out data the "
        f"free run misses by {held_out:.3g}, and holding the last value by {last_value:.3g}."
    )
    return IdentifiedBrand(
        grade,
        tuple(text for _, text in found) or (summary,),
        MappingProxyType(physical_paths(fit)),
        MappingProxyType(dict(zip(dataset.inputs, widths, strict=True))),
        fit.rmse,
        held_out,
        last_value,
        fit.closed_loop,
        fit,
    )
