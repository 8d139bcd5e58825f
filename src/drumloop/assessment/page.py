"""The assessment's page: what to do, the pictures, and then the figures."""

import math

from drumloop.assessment.plots import close_up_plot, floors_plot, off_spec_plot, trend_plot
from drumloop.assessment.result import Assessment
from drumloop.pages.page import svg, write_page
from drumloop.pages.words import decimals, number, percent
from drumloop.storage import PathLike


def write_assessment(found: Assessment, path: PathLike) -> None:
    drawn = {"trend": trend_plot, "off_spec": off_spec_plot, "floors": floors_plot, "close_up": close_up_plot}
    plots = {name: svg(figure) for name, draw in drawn.items() if (figure := draw(found)) is not None}
    write_page(path, "assessment/assessment.html", found=found, plots=plots, tiles=_tiles(found))


def _tiles(found: Assessment) -> list[tuple[str, str]]:
    whole, tiles = found.whole, []
    if found.band is not None:
        caption = "of the running time was off-spec"
        if not math.isnan(whole.mass):
            part, made = (f"{mass:,.{decimals([whole.mass])}f}" for mass in (whole.off_spec_mass, whole.mass))
            caption = f"of the product was off-spec: {part} of {made}"
        tiles.append((percent(whole.off_spec), caption))
        tiles.append((number(whole.cpk, 2), "Cpk, where 1.33 or more is a capable process"))
    tiles.append((number(whole.std, decimals([whole.std], digits=2)), "spread around the setpoint in steady running"))
    tiles.append((percent(found.health.manual_share), "of the running time was in manual"))
    return tiles
