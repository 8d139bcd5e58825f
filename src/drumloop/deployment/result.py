"""A block's values, as `plc` gives them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from drumloop.analysis.trust import Trust
from drumloop.control.gains import Gains
from drumloop.deployment.check import Check
from drumloop.deployment.source import EVERY_BRAND
from drumloop.deployment.values import spelt
from drumloop.results import Result, Summary, TextTable

Shown = Mapping[str, float | bool | str]


@dataclass(frozen=True)
class PlcValues(Result):
    """A block's values. `values` and `gains` are the first brand's, and `gains` is what the rounded values come to."""

    block: str
    title: str
    brands: Mapping[str, Shown]  # one entry, "all", where every brand has the same
    units: Mapping[str, str]
    gains: Gains
    span: float
    cycle: float
    notes: tuple[str, ...]  # what the values assume and leave out
    hazards: tuple[str, ...] = ()
    old: Mapping[str, Shown] = field(default_factory=dict)  # for a rollback
    check: Check | None = None  # None without a plant to simulate
    is_read_back: bool = False  # from the values of `old`, with no controller
    trust: Trust = field(default_factory=Trust)

    @property
    def values(self) -> Shown:
        return next(iter(self.brands.values()))

    @property
    def passed(self) -> bool:
        return self.trust.allows_sign_off and (self.check is None or self.check.holds)

    def sheet(self) -> dict[str, list[str]]:
        """Columns of text, with a row per value."""
        columns = {"value" if name == EVERY_BRAND else f"brand {name}": own for name, own in self.brands.items()}
        columns |= {"old" if name == EVERY_BRAND else f"old {name}": own for name, own in self.old.items()}
        cells = {title: [spelt(own.get(name, "")) for name in self.units] for title, own in columns.items()}
        return {"name": list(self.units), **cells, "unit": list(self.units.values())}

    def _table(self) -> Any:
        return self.sheet()

    def _data(self) -> Mapping[str, Any]:
        own = {name: value for name, value in super()._data().items() if name != "trust"}
        return {**self.trust.data(), "values": self.values, **own, "gains": self.gains._asdict(), "passed": self.passed}

    def _summary(self) -> Summary:
        sheet = self.sheet()
        yield from self.trust.summary()
        yield from (self.title, "", TextTable(list(sheet), list(zip(*sheet.values(), strict=True))))
        if self.is_read_back:
            yield from ("", "As drumloop's PID:", TextTable(Gains._fields, [self.gains]))
        for title, lines in (("Check these first:", self.notes), ("This block's hazards:", self.hazards)):
            if lines:
                yield from ("", title, *(f"- {line}" for line in lines))
        if self.check:
            yield from self.check.summary()
        if not self.trust.allows_sign_off:
            yield f"FAILED: the model is {self.trust.verdict}, so these values are not shown to suit the real plant."
