"""The comparison report: one HTML file, and its figures as CSV."""

import platform
from datetime import date
from pathlib import Path

import polars as pl

from drumloop.comparison import tables
from drumloop.comparison.opening import opening
from drumloop.comparison.result import Comparison
from drumloop.comparison.text import brand_note, headline, points, span
from drumloop.config.files import to_toml
from drumloop.pages.page import write_page
from drumloop.pages.words import Words, unbroken
from drumloop.runs.plot import colours_of, runs_svg
from drumloop.storage import write_csv

REPORT, SCORES, QUALITY, BRANDS = "report.html", "scores.csv", "quality.csv", "brands.csv"


def write_comparison(comparison: Comparison, folder: Path) -> None:
    say, plant = Words(comparison.lang), comparison.plant
    outcomes = tables.in_order(comparison.outcomes)
    settings = [
        ("plant", plant.name, plant.model_dump()),
        *(("controller", name, resolved) for name, resolved in comparison.controllers.items()),
        *(("scenario", one.scenario.name, one.scenario.model_dump()) for one in outcomes),
    ]
    write_page(
        folder / REPORT,
        "comparison/comparison.html",
        lang=say("report.tag"),
        say=say,
        span=span,
        unbroken=unbroken,
        tables=tables,
        comparison=comparison,
        trust=comparison.trust,
        headline=headline(comparison, say),
        opening=opening(comparison, say),
        brand_note=say.joined(brand_note(comparison, say)),
        points=points(comparison, say),
        colours=colours_of(list(comparison.controllers)),
        plots=[(one, runs_svg(one.excerpt, plant.recipe, say, comparison.verdict.best)) for one in outcomes],
        settings=[(kind, name, to_toml(values)) for kind, name, values in settings],
        today=date.today().isoformat(),
        python=platform.python_version(),
    )
    write_csv(folder / SCORES, comparison.to_frame())
    write_csv(folder / QUALITY, pl.DataFrame(comparison.quality))
    rows = [
        {"brand": brand, **scores, **quality}
        for brand in plant.brands
        for scores, quality in zip(comparison.brands[brand], comparison.brand_quality[brand], strict=True)
    ]
    if rows:
        write_csv(folder / BRANDS, pl.DataFrame(rows))
