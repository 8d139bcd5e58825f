"""Plots that several results share."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from drumloop.arrays import Floats
from drumloop.curves import thinned
from drumloop.pages.page import COLOURS, Plot, plot_style
from drumloop.results import TextTable

MOST_POINTS, MOST_PANELS = 1500, 12


@plot_style()
def traces_plot(time: Floats, logged: Floats, modelled: Floats, valve: Floats, labels: tuple[str, str, str]) -> Figure:
    """A logged outlet beside a model's, then their difference and the valve. A long log is shown as means.

    `labels` name the outlet, the model and the valve.
    """
    figure = Plot(figsize=(9.6, 4.8))
    margins = {"left": 0.075, "right": 0.99, "top": 0.94, "bottom": 0.1, "hspace": 0.1}
    upper, middle, lower = figure.subplots(3, sharex=True, height_ratios=(5, 2, 2), gridspec_kw=margins)
    unit, seconds = ("h", 3600) if time[-1] - time[0] > 4 * 3600 else ("s", 1)
    resumes = np.flatnonzero(np.diff(time) > 1.5 * np.median(np.diff(time))) + 1
    starts = np.union1d(np.arange(0, len(time), -(-len(time) // MOST_POINTS)), resumes)
    breaks = np.searchsorted(starts, resumes)

    def shown(values: Floats) -> Floats:
        known = np.add.reduceat(np.isfinite(values) * 1.0, starts)
        means = np.add.reduceat(np.nan_to_num(values), starts) / np.where(known, known, np.nan)
        return np.insert(means, breaks, np.nan)

    at = shown(time) / seconds
    upper.plot(at, shown(logged), color="#8a8a8a", linewidth=0.8, label="logged")
    upper.plot(at, shown(modelled), color=COLOURS[0], label=labels[1])
    middle.axhline(0, color=COLOURS[0], linewidth=0.8)
    middle.plot(at, shown(logged - modelled), color="#8a8a8a", linewidth=0.8)
    middle.set(ylabel="residual")
    lower.plot(at, shown(valve), color=COLOURS[1], linewidth=0.8, drawstyle="steps-pre")
    upper.set(ylabel=labels[0], xlim=(time[0] / seconds, time[-1] / seconds))
    upper.ticklabel_format(useOffset=False)
    lower.set(ylabel=labels[2], xlabel=f"time, {unit}")
    figure.align_ylabels()
    figure.legend(loc="upper center", ncols=2)
    return figure


@plot_style()
def trends_plot(at: Floats, label: str, columns: Mapping[str, Floats]) -> Figure:
    """A panel per column, for the first dozen."""
    shown = list(columns.items())[:MOST_PANELS]
    figure = Plot(figsize=(9.6, 1.0 + 1.2 * len(shown)), layout="constrained")
    panels = figure.subplots(max(len(shown), 1), sharex=True, squeeze=False)[:, 0]
    for axes, (name, values) in zip(panels, shown, strict=False):
        axes.plot(*thinned(at, values), linewidth=0.8)
        axes.set(ylabel=name)
    panels[-1].set(xlabel=label)
    return figure


@plot_style()
def bars_plot(values: Mapping[str, float], label: str) -> Figure:
    figure = Plot(figsize=(9.6, 0.9 + 0.3 * len(values)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(values), list(values.values())), fmt="{:.3g}", padding=3)
    axes.set(xlabel=label, ylim=(len(values) - 0.5, -0.5), axisbelow=True)
    return figure


@plot_style()
def table_plot(table: TextTable) -> Figure:
    figure = Plot(figsize=(9.6, 0.6 + 0.3 * len(table.rows)))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    drawn = axes.table([list(table.headings), *table.cells()], loc="center", cellLoc="left", edges="horizontal")
    drawn.auto_set_font_size(False)
    drawn.auto_set_column_width(range(len(table.headings)))
    drawn.scale(1, 1.4)
    return figure
