"""The comparison report's tables, as cells of text."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from drumloop.analysis.margins import FRAGILE_MS
from drumloop.analysis.quality import Quality
from drumloop.comparison.limits import SHARES
from drumloop.comparison.outcomes import Outcome
from drumloop.comparison.text import case, limit_text, limit_value
from drumloop.comparison.verdict import deciding, lead
from drumloop.pages.words import Words, decimals, number, percent
from drumloop.simulation.metrics import Scores
from drumloop.simulation.scenario import Fault, Manual, Stop

if TYPE_CHECKING:
    from drumloop.comparison.result import Comparison


class Cell(NamedTuple):
    text: str
    aside: str = ""  # in small print beside it
    style: str = ""
    bar: float | None = None  # its length as a share of the cell


class Table(NamedTuple):
    headings: Sequence[str]
    groups: Mapping[str, Mapping[str, Sequence[Cell]]]  # by each group's title and each row's


def grouped(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """The scenarios by what they try, in the report's order."""
    groups: dict[str, list[Outcome]] = {"production": [], "upsets": [], "batches": [], "faults": []}
    names = [one.scenario.name for one in outcomes]
    for one in sorted(outcomes, key=lambda one: names.index(one.scenario.name)):
        if one.has(Fault):
            title = "faults"
        elif one.has(Stop):
            title = "batches"
        else:
            title = "production" if one.scenario.wander and not one.has(Manual) else "upsets"
        groups[title].append(one)
    return {title: members for title, members in groups.items() if members}


def in_order(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [one for members in grouped(outcomes).values() for one in members]


def label(comparison: Comparison, outcome: Outcome, say: Words) -> str:
    return case(comparison, outcome.scenario.name, outcome.brand, say)


def _scores(outcome: Outcome, figure: str) -> dict[str, Cell]:
    """Each controller's mean and interval. The lowest errors are marked, with any that print the same."""
    means = {name: getattr(outcome.mean(name), figure) for name in outcome.by_seed}
    scale = 100 if figure in SHARES else 1
    places = 1 if figure in ("out_of_band", "alarms") else decimals(means.values())
    if figure in ("std", "travel"):
        places = max(places - 1, 0)
    lowest, highest = (number(pick(means.values()), places) for pick in (min, max))
    marked = lowest if figure in ("iae", "std", "peak") and lowest != highest else None
    cells = {}
    for name, mean in means.items():
        text = "<0.1" if figure in SHARES and 0 < scale * mean < 0.05 else number(scale * mean, places)
        interval = scale * getattr(outcome.interval(name), figure)
        aside = f"± {number(interval, places)}" if round(interval, places) > 0 else ""
        cells[name] = Cell(text, aside, "best" if text == marked else "")
    return cells


def _heading(figure: str, say: Words) -> str:
    return say(f"figure.{figure}") + (" (%)" if figure in SHARES else "")


def overview(comparison: Comparison, say: Words) -> Table:
    def row(outcome: Outcome) -> list[Cell]:
        longest = max(outcome.mean(name).iae for name in outcome.by_seed) or 1.0
        return [cell._replace(bar=outcome.mean(name).iae / longest) for name, cell in _scores(outcome, "iae").items()]

    groups = {
        say(f"group.{title}"): {label(comparison, one, say): row(one) for one in members}
        for title, members in grouped(comparison.everywhere).items()
    }
    return Table(["", *comparison.controllers], groups)


def scores(outcome: Outcome, say: Words) -> Table:
    columns = [_scores(outcome, figure) for figure in Scores._fields]
    headings = [_heading(figure, say) for figure in Scores._fields]
    return Table(["", *headings], {"": {name: [column[name] for column in columns] for name in outcome.by_seed}})


def limits(comparison: Comparison, say: Words) -> Table:
    groups: dict[str, dict[str, list[Cell]]] = {}
    for one in comparison.findings:
        text = limit_value(one.limit, one.value)
        aside = f"{one.seeds_within}/{comparison.seeds}" if 0 < one.seeds_within < comparison.seeds else ""
        if one.brand and len(comparison.plant.brands) > 1:
            aside = f"{one.brand} {aside}".strip()
        cell = Cell(f"{text} ✓", aside) if one.passed else Cell(f"{text} ✗", aside, "fail")
        rows = groups.setdefault(limit_text(one.limit, say), {})
        rows.setdefault(one.limit.scenario or say("report.plant_file"), []).append(cell)
    met = Cell(say("report.pass"), style="pass") if comparison.trust.allows_sign_off else Cell(say("model.unproven"))
    missed, misses = Cell(say("report.fail"), style="fail"), comparison.verdict.misses
    total = {say("report.all_limits"): [missed if misses[name] else met for name in comparison.controllers]}
    return Table(["", *comparison.controllers], {"": total, **groups})


def old_and_new(comparison: Comparison, old: str, say: Words) -> Table:
    new, figures = comparison.verdict.best, ("iae", "std", "out_of_band", "travel")
    rows = {}
    for outcome in in_order(comparison.everywhere):
        gain = lead([outcome], new, old)
        change = Cell(f"{-gain.share:+z.0%}", f"± {gain.interval:.0%}" if gain.interval >= 0.005 else "")
        if gain.is_clear or lead([outcome], old, new).is_clear:
            change = change._replace(style="pass" if gain.is_clear else "fail")
        columns = [_scores(outcome, figure) for figure in figures]
        pairs = [Cell(f"{one[old].text} → {one[new].text}") for one in columns]
        rows[label(comparison, outcome, say)] = [change, *pairs]
    return Table(["", say("figure.change"), *(_heading(figure, say) for figure in figures)], {"": rows})


def quality(comparison: Comparison, say: Words) -> Table | None:
    """For the scenarios with an empty belt or, without any, those of production."""
    production = [one for one in deciding(comparison.everywhere) if one.scenario.wander]
    outcomes = grouped(comparison.everywhere).get("batches") or in_order(production)
    if not outcomes:
        return None
    weighed = not math.isnan(outcomes[0].quality(comparison.verdict.best).mass)
    figures = [name for name in Quality._fields if weighed or name not in ("mass", "off_spec_mass", "break_time")]
    fine = decimals([comparison.plant.band], 2)
    places = {"mean": fine, "sigma": fine + 1, "ppk": 2, "cpk": 2, "break_time": 0}

    # Every controller on every brand would fill pages.
    few = [name for name in comparison.controllers if name in (comparison.old, comparison.verdict.best)]

    def row(values: Quality) -> list[Cell]:
        shown = {name: getattr(values, name) for name in figures}
        own = places | {"mass": decimals([values.mass]), "off_spec_mass": decimals([values.mass], 5)}
        return [Cell(percent(one) if name in SHARES else number(one, own[name])) for name, one in shown.items()]

    groups = {
        label(comparison, one, say): {
            name: row(one.quality(name)) for name in (one.by_seed if one in comparison.outcomes else few)
        }
        for one in outcomes
    }
    return Table(["", *(say(f"figure.{name}") for name in figures)], groups)


def robustness(comparison: Comparison, say: Words) -> Table | None:
    found = {row["controller"]: row for row in comparison.robustness.rows}
    fixed = {"ms": 2, "gain_margin": 1, "phase_margin": 0, "box_ms": 2, "left_band": 0}
    figures = ["ms", "gain_margin", "phase_margin", "delay_margin", "box_ms"]
    if comparison.robustness.sweeps:
        figures += ["median_iae", "worst_iae", "worst_peak", "left_band"]

    def cell(row: Mapping[str, Any], figure: str) -> Cell:
        value = row.get(figure, math.nan)
        if figure.endswith("ms") and math.isinf(value):
            return Cell(say("report.unstable"), style="fail")
        style = "fail" if figure.endswith("ms") and value > FRAGILE_MS else ""
        places = fixed.get(figure, decimals(one.get(figure, math.nan) for one in found.values()))
        return Cell(number(value, places), f"/ {row['runs']}" if figure == "left_band" else "", style)

    rows = {name: [cell(row, figure) for figure in figures] for name, row in found.items()}
    return Table(["", *(say(f"figure.{figure}") for figure in figures)], {"": rows}) if rows else None


def settings_line(resolved: Mapping[str, Any]) -> dict[str, str]:
    """A controller's numbers as they came out: the common ones under "", then the brands' where those differ."""
    brands = resolved["brands"]
    first = next(iter(brands.values()))
    left_out = {"version", "ms", *first}  # the Ms that was asked for is not always the one that holds
    common = {key: value for key, value in resolved.items() if key not in left_out and isinstance(value, int | float)}
    parts = {"": first | common} if all(one == first for one in brands.values()) else {"": common, **brands}
    return {title: ", ".join(f"{key}\xa0{value:.4g}" for key, value in part.items()) for title, part in parts.items()}
