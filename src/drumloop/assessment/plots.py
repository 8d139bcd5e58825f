"""The assessment's pictures."""

import numpy as np
from matplotlib.figure import Figure

from drumloop.analysis.quality import EMPTY, STEADY
from drumloop.arrays import runs
from drumloop.assessment.advice import rounded
from drumloop.assessment.result import Assessment
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.pages.page import COLOURS, Plot, plot_style
from drumloop.pages.words import Words, percent
from drumloop.production.figures import PHASES, Figures
from drumloop.production.trends import clock, strips

BLUE, ORANGE, GREEN, PINK, _, _, GREY, _ = COLOURS
PHASE_COLOURS = {"head": ORANGE, "steady": BLUE, "breaks": PINK, "tail": GREY}
MOST_NAMED = 24  # batches
CLOSE_UP = 6  # periods


@plot_style()
def trend_plot(found: Assessment) -> Figure:
    """The whole log."""
    made = found.production
    time, unit = clock(made.log, Words())
    figure = Plot(figsize=(9.6, 3.9), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True, height_ratios=(5, 2))

    band = found.band or 0.0
    if band:
        upper.axhspan(-band, band, color=GREEN, alpha=0.13, linewidth=0, label="in specification")
    edges = (made.phase != STEADY) & (made.phase != EMPTY) & (made.masses > 0)
    for rows, colour, label in ((edges, ORANGE, "heads, tails and breaks"), (made.steady, BLUE, "steady running")):
        if rows.any():
            upper.fill_between(
                *strips(time, np.where(rows, made.error, np.nan)), color=colour, linewidth=0.7, label=label
            )
    reach = max(2 * band, 1.4 * float(np.quantile(np.abs(made.error[made.steady]), 0.999))) or 1.0
    upper.set(ylabel=f"{found.column(OUTLET)}\nless its setpoint", ylim=(-reach, reach), xlim=(time[0], time[-1]))
    manual = found.health.manual & made.running
    for rows, colour, label in ((made.running & ~manual, GREY, ""), (manual, PINK, "valve in manual")):
        if rows.any():
            lower.fill_between(
                *strips(time, np.where(rows, made.valve, np.nan)), color=colour, linewidth=1, label=label
            )
    upper.set(axisbelow=True)
    lower.set(ylabel=found.column(VALVE), xlabel=unit, axisbelow=True)
    figure.legend(loc="outside upper center", ncols=4)
    return figure


@plot_style()
def floors_plot(found: Assessment) -> Figure | None:
    if (floors := found.health.floors) is None:
        return None
    bars = {"today, in automatic": (floors.present, GREY), "the best that any tuning could do": (floors.feedback, BLUE)}
    if floors.signals:
        bars["the best with feedforward"] = (floors.feedforward, GREEN)
    figure = Plot(figsize=(9.6, 0.7 + 0.36 * len(bars)), layout="constrained")
    axes = figure.subplots()
    spreads, colours = zip(*bars.values(), strict=True)
    axes.bar_label(axes.barh(list(bars), spreads, color=colours), list(map(rounded, spreads)), padding=4)
    axes.set(xlabel=f"spread (standard deviation) of {found.column(OUTLET)}", axisbelow=True)
    axes.grid(False, axis="y")
    axes.invert_yaxis()
    return figure


@plot_style()
def off_spec_plot(found: Assessment) -> Figure | None:
    """Each batch's off-spec share, by where in the batch it was made."""
    lots: tuple[Figures, ...] = found.by_batch
    if len(lots) < 2 or not found.whole.off_spec > 0:
        return None
    figure = Plot(figsize=(9.6, 2.8), layout="constrained")
    axes = figure.subplots()
    places, bottom = np.arange(1, len(lots) + 1), np.zeros(len(lots))
    for phase in PHASES:
        shares = 100 * np.nan_to_num([getattr(one, f"off_spec_{phase}") for one in lots])
        bars = axes.bar(places, shares, bottom=bottom, color=PHASE_COLOURS[phase], label=phase)
        bottom += shares
    if len(lots) <= MOST_NAMED:
        axes.bar_label(bars, [percent(one.off_spec) for one in lots], padding=2)
        names = [f"{lot.name[-14:]}\n{(lot.brand or '')[:14]}".strip() for lot in found.production.lots]
        axes.set_xticks(places, names, rotation=90 if len(lots) > 9 else 0)
    else:
        axes.set(xlabel="batches, in the order in which they were made")
    axes.set(ylabel="off-spec, % of the batch", ylim=(0, 1.15 * bottom.max()), axisbelow=True)
    axes.grid(False, axis="x")
    figure.legend(loc="outside upper center", ncols=len(PHASES))
    return figure


@plot_style()
def close_up_plot(found: Assessment) -> Figure | None:
    """A few cycles of a swing or of a sticking valve, from the longest steady stretch."""
    made, health = found.production, found.health
    if not (health.oscillation or health.stiction):
        return None
    longest = max(runs(made.phase == STEADY), key=lambda run: run.stop - run.start)
    count = max(round(CLOSE_UP * (health.oscillation or 6 * health.memory) / made.log.dt), 100)
    start = max(longest.start, (longest.start + longest.stop - count) // 2)
    rows = slice(start, min(start + count, longest.stop))
    time = made.log.time[rows] - made.log.time[start]
    figure = Plot(figsize=(9.6, 3.0), layout="constrained")
    upper, lower = figure.subplots(2, sharex=True)
    upper.plot(time, made.reading[rows], color=BLUE)
    upper.plot(time, made.setpoint[rows], color=GREY, linestyle="--", linewidth=0.8)
    lower.plot(time, made.valve[rows], color=GREY)
    upper.set(ylabel=found.column(OUTLET))
    lower.set(ylabel=found.column(VALVE), xlabel="seconds")
    return figure
