"""A sweep's report: one HTML file, each run's scores as CSV, and the worst case as a scenario."""

from pathlib import Path

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from drumloop.arrays import Floats
from drumloop.config.files import to_toml, write_settings
from drumloop.pages.page import COLOURS, Plot, plot_style, svg, write_page
from drumloop.runs.excerpt import Excerpt
from drumloop.runs.plot import runs_svg
from drumloop.simulation.metrics import Scores
from drumloop.storage import write_csv
from drumloop.sweeps.result import REPORT, RUNS, WORST_CASE, Sweep
from drumloop.sweeps.running import IAE

BINS = 8
LABELS = {
    "gain": "gain, times the file's",
    "time_constant": "time constant, times the file's",
    "delay": "delay, times the file's",
    "noise": "noise, times the file's",
    "stiction": "stiction",
    "late": "readings late by, s",
    "second_time_constant": "second time constant, times the file's",
    "extra_delay": "delay longer by, s",
}


def write_sweep(sweep: Sweep, worst_run: Excerpt, folder: Path) -> None:
    worst = sweep.worst.model_dump(exclude={"name"})
    write_settings(folder / WORST_CASE, worst, "Replay it with `drumloop simulate`, on the same plant and controller.")
    runs = sweep.to_frame()
    write_csv(folder / RUNS, runs)
    varied = {name: runs[name].to_numpy() for name in sweep.draws.uncertainty.ranges if runs[name].n_unique() > 1}
    write_page(
        folder / REPORT,
        "sweeps/sweep.html",
        sweep=sweep,
        trust=sweep.trust,
        verdict=sweep.sentences(),
        ranges={LABELS[name]: one for name, one in sweep.draws.uncertainty.ranges.items()},
        spread=svg(spread_plot(sweep)),
        causes=_causes_svg(sweep, varied),
        worst_run=runs_svg(worst_run, sweep.plant.recipe),
        settings={"Worst case": to_toml(worst), f"Plant {sweep.plant.name}": to_toml(sweep.plant.model_dump())},
    )


@plot_style()
def spread_plot(sweep: Sweep) -> Figure:
    figure = Plot(figsize=(9.6, 2.6))
    panels = figure.subplots(1, 3, sharey=True, gridspec_kw={"left": 0.075, "right": 0.99, "top": 0.96, "bottom": 0.18})
    shares = np.linspace(0, 100, 401)
    for axes, name, label in zip(panels, ("iae", "peak", "travel"), ("IAE", "peak error", "travel"), strict=True):
        axes.plot(np.percentile(sweep.scores[:, Scores._fields.index(name)], shares), shares)
        axes.set(xlabel=label)
    panels[1].legend([panels[1].axvline(sweep.plant.band, color=COLOURS[5], linewidth=0.8)], ["band"])
    panels[0].set(ylabel="runs below, %")
    return figure


@plot_style()
def _causes_svg(sweep: Sweep, varied: dict[str, Floats]) -> Markup | None:
    if not varied:
        return None
    rows = (len(varied) + 2) // 3
    figure = Plot(figsize=(9.6, 2.3 * rows))
    margins = {"left": 0.075, "right": 0.99, "top": 0.97, "bottom": 0.2 / rows, "hspace": 0.35}
    panels = figure.subplots(rows, 3, sharey=True, squeeze=False, gridspec_kw=margins)
    for axes, (name, values) in zip(panels.flat, varied.items(), strict=False):
        bins = np.digitize(values, np.linspace(values.min(), values.max(), BINS + 1)[1:-1])
        groups = [bins == one for one in np.unique(bins)]
        centres = [values[group].mean() for group in groups]
        low, median, high = np.transpose([np.percentile(sweep.scores[group, IAE], (5, 50, 95)) for group in groups])
        axes.fill_between(centres, low, high, alpha=0.2, linewidth=0)
        axes.plot(centres, median, marker="o", markersize=3)
        axes.set(xlabel=LABELS[name])
    for axes in panels[:, 0]:
        axes.set(ylabel="IAE")
    for axes in panels.flat[len(varied) :]:
        axes.remove()
    return svg(figure)
