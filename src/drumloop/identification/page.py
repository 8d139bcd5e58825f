"""The identification report: the verdict, the paths, and the data against the model."""

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from drumloop.identification.brand_fit import BrandFit
from drumloop.identification.result import Identification
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.pages.page import svg, write_page
from drumloop.pages.plots import MOST_POINTS, traces_plot
from drumloop.storage import PathLike

CLOSE_UP = 30  # response times


def write_identification(found: Identification, path: PathLike) -> None:
    brands = [
        (name, brand, found.path_table(brand), _plots(found, brand.fit) if brand.fit else {})
        for name, brand in found.brands.items()
    ]
    write_page(path, "identification/identification.html", found=found, brands=brands)


def fit_plot(found: Identification, fit: BrandFit, part: slice = slice(None)) -> Figure:
    rows = fit.rows
    labels = (found.columns[OUTLET], "model, free run", found.columns[VALVE])
    time, outlet = found.prepared.log.time[rows.position], np.where(rows.weight > 0, rows.outlet, np.nan)
    # Before a stretch's first scored row, the run is only what it took to start right.
    begun = np.cumsum(rows.weight)
    fitted = np.where(begun > (begun - rows.weight)[rows.first], fit.whole.fitted, np.nan)
    return traces_plot(time[part], outlet[part], fitted[part], rows.inputs[0, part], labels)


def _plots(found: Identification, fit: BrandFit) -> dict[str, Markup]:
    plots = {"The whole log": svg(fit_plot(found, fit))}
    count = max(round(CLOSE_UP * fit.path.response_time / fit.rows.period), 100)
    if len(fit.rows) > max(2 * count, MOST_POINTS / 2):
        plots["Its end, close up"] = svg(fit_plot(found, fit, slice(-count, None)))
    return plots
