"""The what-if in sentences and tables, for the terminal and the page alike."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from drumloop.models.recipe import OUTLET, VALVE
from drumloop.pages.words import Words, decimals, number, percent, short
from drumloop.results import TextTable
from drumloop.whatif.outcomes import AS_LOGGED, OWN_ERROR, Estimate

if TYPE_CHECKING:
    from drumloop.whatif.result import WhatIf

RESTLESS = 3  # times the logged travel

Format = Callable[[float], str]


def label(found: "WhatIf", name: str, say: Words) -> str:
    if name == AS_LOGGED:
        return say("whatif.as_logged")
    return say("whatif.no_network", name=name) if name in found.without_network else name


def formats(found: "WhatIf") -> dict[str, Format]:
    """How each figure is written, with as many decimals as the log's own needs."""
    logged = found.scores(AS_LOGGED)
    places = decimals([logged.mass])
    return {
        "off_spec": percent,
        "off_spec_mass": lambda mass: f"{mass:,.{places}f}",
        "std": partial(number, places=decimals([logged.std], digits=2)),
        "cpk": partial(number, places=2),
    }


def is_weighed(found: "WhatIf") -> bool:
    return not math.isnan(found.scores(AS_LOGGED).mass)


def stated(found: "WhatIf", estimate: Estimate, key: str, say: Words) -> str:
    """A figure, and its range where that shows."""
    value, low, high = (formats(found)[key](getattr(one, key)) for one in (estimate.value, estimate.low, estimate.high))
    return value if low == high else say("whatif.ranged", value=value, low=low, high=high)


def verdict(found: "WhatIf", say: Words) -> list[str]:
    """The headline, and then what it rests on."""
    name = label(found, found.leader, say)
    before, after = (found.outcomes[one].whole for one in (AS_LOGGED, found.leader))

    def change(key: str) -> str:
        figures = {"before": stated(found, before, key, say), "after": stated(found, after, key, say)}
        return say(f"whatif.change_{key}", name=name, **figures)

    changes = [change("off_spec"), *([change("off_spec_mass")] if is_weighed(found) else []), change("std")]
    if found.losing_brands:
        changes.append(say("whatif.loses", name=name, brands=say.listed(found.losing_brands)))
    if after.value.travel > RESTLESS * before.value.travel > 0:
        changes.append(say("whatif.restless", times=short(round(after.value.travel / before.value.travel))))
    if found.best == AS_LOGGED:
        return [say("whatif.keep", name=name), *changes]
    if after.high.iae / (1 + OWN_ERROR) > before.value.iae:
        return [say("whatif.may_gain", name=name), *changes, say("whatif.may_lose", name=name)]
    return [say("whatif.gains", name=name), *changes]


def cautions(found: "WhatIf", say: Words) -> list[str]:
    """What must be read beside the verdict."""
    plant, lines = found.day.plant, []
    if not any(brand.identified for brand in plant.brands.values()):
        lines.append(say("whatif.not_identified", plant=plant.name, gain=short(plant.first.gain)))
    if found.learnt_from_log:
        lines.append(say("whatif.learnt_from_log"))
    if found.without_network:
        lines.append(say("whatif.unranked", names=say.listed(found.without_network)))
    if unknown := found.day.unknown_brands:
        lines.append(say("whatif.unknown_brands", names=say.listed(unknown)))
    if plant.sample_time != found.day.own_sample_time:
        lines.append(say("whatif.sampling", log=short(plant.sample_time), plant=short(found.day.own_sample_time)))
    return lines


def method(found: "WhatIf", say: Words) -> list[str]:
    made = found.day.made
    ends = say("whatif.intervals" if found.trust.brands else "whatif.usual_ranges")
    notes = [say("whatif.method"), say("whatif.range", ends=ends, share=percent(OWN_ERROR))]
    notes.append(say("whatif.scoring", band=short(found.day.plant.band)))
    if made.average > 1:
        notes.append(
            say("whatif.means", seconds=short(made.average * made.log.dt), column=made.columns.signals[OUTLET])
        )
    if found.manual_share:
        notes.append(say("whatif.manual", share=percent(found.manual_share)))
    if found.has_simulated_network:
        notes.append(say("whatif.simulated_network"))
    if not made.columns.mode:
        notes.append(say("whatif.no_mode", column=made.columns.signals[VALVE]))
    if not made.has_setpoint:
        notes.append(say("whatif.no_setpoint"))
    if made.flow:
        notes.append(say("whatif.weighed", column=made.flow))
    return notes


def controllers_table(found: "WhatIf", say: Words) -> TextTable:
    keys = ["off_spec", "std", "cpk"]
    logged_travel, rows = found.scores(AS_LOGGED).travel, []
    for name, outcome in found.outcomes.items():
        travel = number(outcome.whole.value.travel, decimals([logged_travel], digits=2))
        rows.append([label(found, name, say), *(stated(found, outcome.whole, key, say) for key in keys), travel])
    return TextTable([say(f"whatif.{key}") for key in ("controller", *keys, "travel")], rows)


def brands_table(found: "WhatIf", say: Words) -> TextTable:
    """Before against after, for each brand."""
    keys = ["off_spec_mass" if is_weighed(found) else "off_spec", "cpk"]
    columns = [(key, name) for key in keys for name in (AS_LOGGED, found.leader)]
    headings = [say("join.label", label=say(f"whatif.{key}"), text=label(found, name, say)) for key, name in columns]
    rows = [
        [brand, *(stated(found, found.outcomes[name].brands[brand], key, say) for key, name in columns)]
        for brand in found.outcomes[AS_LOGGED].brands
    ]
    return TextTable([say("whatif.brand"), *headings], rows)
