"""What the report opens with: before against after, in one picture and in each brand's off-spec mass and Cpk."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from markupsafe import Markup

from drumloop.comparison.outcomes import Outcome, is_production
from drumloop.comparison.tables import Cell, Table
from drumloop.comparison.verdict import deciding
from drumloop.models.recipe import OUTLET
from drumloop.pages.page import COLOURS, Plot, plot_style, svg
from drumloop.pages.words import Words, decimals, number, percent
from drumloop.simulation.scenario import BrandChange, Stop

if TYPE_CHECKING:
    from drumloop.comparison.result import Comparison

BEFORE, AFTER, IN_SPEC, OFF_SPEC = "#555555", COLOURS[0], "#e6f3e6", "#d1242f"


class Opening(NamedTuple):
    picture: Markup
    caption: str
    table: Table
    note: str


def opening(comparison: Comparison, say: Words) -> Opening:
    outcomes = _shown(comparison)
    before, after = _before(comparison), comparison.verdict.best
    names = [before, after] if before else [after]
    first, rules = outcomes[0], comparison.rules
    caption = [say("opening.caption", scenario=first.scenario.name, below=rules.below, above=rules.above)]
    if len(comparison.plant.brands) > 1 and not first.has(BrandChange):
        caption.append(say("opening.brand", brand=first.brand))
    if before and not comparison.old:
        caption.append(say("opening.stand_in", name=before))
    note = [say("opening.means")]
    if first.scenario.wander:
        note += [say("opening.cpk"), say("opening.real_line")]
    picture = _picture(comparison, first, names, say)
    return Opening(picture, say.joined(caption), _per_brand(outcomes, names, say), say.joined(note))


def _shown(comparison: Comparison) -> list[Outcome]:
    """One scenario on each brand that ran it: a whole batch or else the first that decides."""
    chosen = next(filter(_is_whole_batch, comparison.outcomes), deciding(comparison.outcomes)[0])
    return [one for one in comparison.everywhere if one.scenario.name == chosen.scenario.name]


def _is_whole_batch(outcome: Outcome) -> bool:
    starts_empty = any(isinstance(event, Stop) and event.at == 0 for event in outcome.scenario.events)
    return starts_empty and is_production(outcome.scenario)


def _before(comparison: Comparison) -> str | None:
    """The old controller. Without one, plain PID stands in for it."""
    others = [name for name in comparison.controllers if name != comparison.verdict.best]
    return comparison.old or next((name for name in others if comparison.kind_of(name).is_plain_pid()), None)


def _per_brand(outcomes: list[Outcome], names: list[str], say: Words) -> Table:
    def row(outcome: Outcome) -> dict[str, list[str]]:
        each = [outcome.quality(name) for name in names]
        mass, columns = each[0].mass, {}
        if math.isnan(mass):
            columns["time"] = [percent(1 - one.pass_rate) for one in each]
        else:
            columns["mass"] = [number(mass, decimals([mass]))]
            columns["off_spec"] = [number(one.off_spec_mass, decimals([mass])) for one in each]
            columns["share"] = [percent(one.off_spec_mass / mass) for one in each]
        if outcome.scenario.wander:
            columns["cpk"] = [number(one.cpk, 2) for one in each]
        return columns

    rows = {say("opening.several") if one.has(BrandChange) else one.brand: row(one) for one in outcomes}
    headings = [say(f"opening.column_{key}") for key in ("brand", *row(outcomes[0]))]
    cells = {brand: [Cell(" → ".join(texts)) for texts in columns.values()] for brand, columns in rows.items()}
    return Table(headings, {"": cells})


@plot_style()
def _picture(comparison: Comparison, outcome: Outcome, names: list[str], say: Words) -> Markup:
    figure, rules = Plot(figsize=(9.6, 2.7)), comparison.rules
    margins = {"left": 0.075, "right": 0.99, "top": 0.88, "bottom": 0.17, "wspace": 0.05}
    [panels] = figure.subplots(1, len(names), sharey=True, squeeze=False, gridspec_kw=margins)
    unit, seconds = ("minutes", 60) if outcome.scenario.duration >= 1200 else ("seconds", 1)
    titles = ["before", "after"] if len(names) > 1 else ["only"]
    if comparison.verdict.keep_old:
        titles = ["kept", "passed_over"]
    for axes, name, title in zip(panels, names, titles, strict=True):
        time, outlet = outcome.excerpt.outlet[name]
        if outcome.scenario.wander:
            outlet = np.where(time >= outcome.scenario.score_from, outlet, np.nan)
        setpoint = np.interp(time, *outcome.excerpt.setpoint)
        at, low, high = time / seconds, setpoint - rules.below, setpoint + rules.above
        colour = BEFORE if name != names[-1] else AFTER
        axes.fill_between(at, low, high, color=IN_SPEC, linewidth=0)
        axes.fill_between(at, np.clip(outlet, low, high), outlet, color=OFF_SPEC, linewidth=0)
        axes.plot(at, outlet, color=colour, linewidth=1.0)
        axes.set_title(say(f"opening.{title}", name=name), loc="left", color=colour, fontsize=11, fontweight="bold")
        axes.set(xlabel=say(f"opening.{unit}"), xlim=(at[0], at[-1]))
        axes.ticklabel_format(useOffset=False)
        axes.grid(False)
    panels[0].set(ylabel=say.phrase(comparison.plant.recipe.labels[OUTLET]))
    return svg(figure)
