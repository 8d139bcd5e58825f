"""The what-if's page: before against after, then each brand, and then every controller."""

from drumloop.pages.page import svg, write_page
from drumloop.pages.words import Words
from drumloop.storage import PathLike
from drumloop.whatif import text
from drumloop.whatif.plots import before_and_after_plot, controllers_plot
from drumloop.whatif.result import WhatIf


def write_what_if(found: WhatIf, path: PathLike) -> None:
    say = Words(found.lang)
    write_page(
        path,
        "whatif/whatif.html",
        lang=say("report.tag"),
        say=say,
        text=text,
        found=found,
        trust=found.trust,
        before_and_after=svg(before_and_after_plot(found, say)),
        controllers=svg(controllers_plot(found, say)),
    )
