"""The tuning report: the trade-offs, the stable regions, and the loop's frequency response."""

from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from drumloop.analysis.margins import phase_of, valve_path
from drumloop.config.files import to_toml
from drumloop.pages.page import COLOURS, Plot, plot_style, svg, write_page
from drumloop.storage import PathLike
from drumloop.tuning.curves import Curves, Errors, GainRegion, PlantRegion
from drumloop.tuning.result import CHECK_SEEDS, TUNED, Tuning

WITHIN, STABLE_OVER_BOX, STABLE = "#b9dfc4", "#e3f1e3", "#fdf1d6"


def write_tuning(tuning: Tuning, curves: Curves, path: PathLike) -> None:
    write_page(
        path,
        "tuning/tuning.html",
        tuning=tuning,
        trust=tuning.limits.trust,
        seeds=CHECK_SEEDS,
        is_pid=tuning.settings.feedback_is_pid,
        verdict=tuning.sentences(),
        trade_offs=_trade_offs_svg(tuning, curves),
        regions=_regions_svg(tuning, curves),
        responses=_responses_svg(tuning, curves),
        runs=[(one.scenario, svg(tuning.plot(place))) for place, one in enumerate(tuning.outcomes)],
        settings={
            "Tuned controller": to_toml(tuning.settings.model_dump(exclude_defaults=True)),
            f"Plant {tuning.plant.name}": to_toml(tuning.plant.model_dump()),
        },
    )


@plot_style()
def _trade_offs_svg(tuning: Tuning, curves: Curves) -> Markup:
    figure, (left, right) = _pair(curves.kf is not None)
    _draw_errors(left, curves.trade_off, "limit on Ms", marker="o")
    left.axvline(tuning.limits.ms, color="black", linewidth=0.8, label="tuned")
    left.legend()
    if curves.kf is not None:
        _draw_errors(right, curves.kf, "Kf")
        ideal = 1 / valve_path(tuning.plant, next(iter(tuning.brands))).gain
        tuned = right.axvline(tuning.kf, color="black", linewidth=0.8)
        right.legend([tuned, right.axvline(ideal, color="black", linewidth=0.8, linestyle=":")], ["tuned", "1 / gain"])
    return svg(figure)


def _draw_errors(axes: Any, errors: Errors, label: str, marker: str = "") -> None:
    for name, shares in errors.iae.items():
        axes.plot(errors.at, shares, marker=marker, markersize=3, label=name)
    axes.set(xlabel=label, ylabel="IAE, against the tuned one", ylim=(0, None))


@plot_style()
def _regions_svg(tuning: Tuning, curves: Curves) -> Markup:
    figure, (left, right) = _pair(curves.gain_region is not None)
    _draw_plants(left, tuning, curves.plant_region)
    if curves.gain_region is not None:
        _draw_gains(right, tuning, curves.gain_region)
    return svg(figure)


def _draw_plants(axes: Any, tuning: Tuning, region: PlantRegion) -> None:
    brand, ms = next(iter(tuning.brands)), tuning.limits.ms
    path, box = valve_path(tuning.plant, brand), tuning.boxes[brand]
    axes.contourf(region.delay, region.gain, region.distance, [1e-3, 1 / ms, 2], colors=[STABLE, WITHIN])
    with np.errstate(divide="ignore"):
        peaks = np.minimum(1 / region.distance, 50)
    lines = axes.contour(region.delay, region.gain, peaks, [2, 3], colors="#777777", linewidths=0.6)
    axes.clabel(lines, fmt="Ms %g", fontsize=8)
    size = (box.delay[1] - box.delay[0], box.gain[1] - box.gain[0])
    frame = axes.add_patch(Rectangle((box.delay[0], box.gain[0]), *size, fill=False, edgecolor=COLOURS[0]))
    [own] = axes.plot(path.delay, path.gain, "ko", markersize=4)
    patches = [Rectangle((0, 0), 0, 0, color=colour) for colour in (WITHIN, STABLE)]
    labels = [f"Ms under {ms:g}", "stable", "box", "plant file"]
    axes.legend([*patches, frame, own], labels, loc="upper right", frameon=True)
    axes.set(xlabel="the plant's delay, s", ylabel="the plant's gain", ylim=region.gain[[0, -1]])
    axes.grid(False)


def _draw_gains(axes: Any, tuning: Tuning, region: GainRegion) -> None:
    axes.fill_between(region.ti, *region.stable, color=STABLE, label="stable")
    axes.fill_between(region.ti, *region.stable_over_box, color=STABLE_OVER_BOX, label="stable over the box")
    axes.fill_between(region.ti, *region.within_ms, color=WITHIN, label=f"Ms under {tuning.limits.ms:g}")
    axes.plot(tuning.ti, tuning.kp, "ko", markersize=4, label=TUNED)
    axes.set(xscale="log", xlabel="Ti, s", ylabel="Kp", xlim=region.ti[[0, -1]])
    axes.set_ylim(0, 1.45 * max(np.nan_to_num(region.stable[1]), key=abs))
    _plain_ticks(axes.xaxis)
    axes.legend(loc="upper left", ncols=2)


@plot_style()
def _responses_svg(tuning: Tuning, curves: Curves) -> Markup:
    figure = Plot(figsize=(9.6, 4.2))
    margins = {"left": 0.075, "right": 0.99, "top": 0.97, "bottom": 0.11, "hspace": 0.08}
    axes = figure.subplot_mosaic("MN;PN", gridspec_kw=margins)
    size, phase, nyquist = axes["M"], axes["P"], axes["N"]
    omega, nominal = next(iter(curves.loops.values()))
    omega = omega[max(int(np.argmax(np.abs(nominal) < 30)) - 1, 0) :]
    for name, (frequencies, loop) in curves.loops.items():
        size.loglog(frequencies, np.abs(loop))
        phase.semilogx(frequencies, np.degrees(phase_of(loop)))
        nyquist.plot(loop.real, loop.imag, label=name)
    size.axhline(1, color="black", linewidth=0.6)
    phase.axhline(-180, color="black", linewidth=0.6)
    size.set(ylabel="loop gain", ylim=(0.03, 30), xlim=omega[[0, -1]])
    phase.set(ylabel="phase, degrees", xlabel="rad/s", ylim=(-380, 20), yticks=range(-360, 1, 90), xlim=omega[[0, -1]])
    for axis in (size.xaxis, size.yaxis, phase.xaxis):
        _plain_ticks(axis)
    size.tick_params(labelbottom=False)
    nyquist.add_patch(Circle((-1, 0), 1 / tuning.limits.ms, color=STABLE, label=f"Ms over {tuning.limits.ms:g}"))
    nyquist.plot(-1, 0, "k+")
    nyquist.set(xlim=(-2, 1), ylim=(-1.8, 0.9), aspect="equal", xlabel="real", ylabel="imaginary")
    nyquist.legend(loc="lower right")
    return svg(figure)


def _pair(both: bool) -> tuple[Figure, Any]:
    figure = Plot(figsize=(9.6, 3.6))
    margins = {"left": 0.075, "right": 0.99 if both else 0.7, "top": 0.97, "bottom": 0.13}
    axes = figure.subplots(1, 2, gridspec_kw=margins) if both else (figure.subplots(gridspec_kw=margins), None)
    return figure, axes


def _plain_ticks(axis: Any) -> None:
    """A logarithmic axis writes its ticks as mathematics, which the house style does not parse."""
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())
