"""The what-if's pictures."""

import numpy as np
from matplotlib.figure import Figure

from drumloop.arrays import runs
from drumloop.models.recipe import OUTLET
from drumloop.pages.page import COLOURS, Plot, plot_style
from drumloop.pages.words import Words, percent
from drumloop.production.trends import clock, strips
from drumloop.whatif.outcomes import AS_LOGGED, changed
from drumloop.whatif.result import WhatIf
from drumloop.whatif.text import label

BLUE, ORANGE, GREEN, _, _, _, GREY, _ = COLOURS
BEFORE = "#8a8a8a"


@plot_style()
def before_and_after_plot(found: WhatIf, say: Words) -> Figure:
    made, band = found.day.made, found.day.plant.band
    time, unit = clock(made.log, say)
    figure = Plot(figsize=(9.6, 4.2), layout="constrained")
    panels = figure.subplots(2, sharex=True, sharey=True)
    product, by_hand, reach = made.masses > 0, found.day.manual & made.running, 2 * band
    for axes, name, colour in zip(panels, (AS_LOGGED, found.leader), (BEFORE, BLUE), strict=True):
        error = np.where(product, changed(made, found.outcomes[name].trace).error, np.nan)
        reach = max(reach, 1.2 * float(np.quantile(np.abs(error[made.steady]), 0.999)))
        zone = axes.axhspan(-band, band, color=GREEN, alpha=0.13, linewidth=0)
        spells = [(time[one.start], time[one.stop - 1] - time[one.start]) for one in runs(by_hand)]
        marks = axes.broken_barh(spells, (0, 0.035), color=ORANGE, linewidth=0, transform=axes.get_xaxis_transform())
        axes.fill_between(*strips(time, error), color=colour, linewidth=0.7)
        title = say("whatif.panel", name=label(found, name, say), share=percent(found.scores(name).off_spec))
        axes.set_title(title, loc="left", fontweight="bold")
        axes.set(axisbelow=True)
    panels[1].set(xlabel=unit, xlim=(time[0], time[-1]), ylim=(-reach, reach))
    figure.supylabel(say("whatif.error", column=made.columns.signals[OUTLET]), fontsize="medium")
    legend = {say("whatif.in_band"): zone} | ({say("whatif.in_manual"): marks} if spells else {})
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=2)
    return figure


@plot_style()
def controllers_plot(found: WhatIf, say: Words) -> Figure:
    """Each one's off-spec share, with a whisker over its range."""
    estimates = [one.whole for one in found.outcomes.values()]
    value, low, high = 100 * np.array([[e.value.off_spec, e.low.off_spec, e.high.off_spec] for e in estimates]).T
    colours = [{AS_LOGGED: BEFORE, found.leader: BLUE}.get(name, "#b7d3e6") for name in found.outcomes]
    figure = Plot(figsize=(9.6, 0.8 + 0.3 * len(estimates)), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(estimates))
    axes.barh(places, value, color=colours)
    axes.errorbar(
        value[1:], places[1:], xerr=((value - low)[1:], (high - value)[1:]), fmt="none", color=GREY, capsize=3
    )
    axes.set_yticks(places, [label(found, name, say) for name in found.outcomes])
    axes.set(xlabel=say("whatif.off_spec_axis"), xlim=(0, None), axisbelow=True)
    axes.grid(False, axis="y")
    axes.invert_yaxis()
    return figure
