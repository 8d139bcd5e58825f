"""What `assess` found."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any

import numpy as np

from drumloop.assessment.advice import Advice, rounded
from drumloop.assessment.health import Health
from drumloop.logs.log import left_out
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.pages.words import decimals, number, percent
from drumloop.production.figures import Figures
from drumloop.production.finding import HEAD_LENGTH, TAIL_LENGTH, Lot, Production
from drumloop.results import Figure, Result, Summary, TextTable

MOST_PRINTED = 30  # batches

_OF_HEALTH = ("manual_share", "limit_share", "travel", "travel_per_hour", "oscillation", "stiction", "other_stiction")
_DELAY_SOURCES = {
    "given": "as given",
    "estimated": "estimated from this log",
    "assumed": "a guess: this log cannot show it, so the floors are rough. Give --delay",
}


@dataclass(frozen=True, eq=False, repr=False)
class Assessment(Result):
    """Each key of `to_dict()` is an attribute too. `to_frame()` has a row for each batch."""

    production: Production
    band: float | None
    whole: Figures
    by_brand: Mapping[str, Figures]
    by_batch: tuple[Figures, ...]
    health: Health
    advice: Advice

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "advice" not in vars(self) or name not in (data := self.to_dict()):
            raise AttributeError(f"An assessment has no {name!r}")
        return data[name]

    def __repr__(self) -> str:
        return f"Assessment({self.production.log.source}: {self.advice.headline})"

    def plot(self) -> Figure:
        from drumloop.assessment.plots import trend_plot

        return trend_plot(self)

    def column(self, signal: str) -> str:
        return self.production.columns.signals[signal]

    def _data(self) -> Mapping[str, Any]:
        made, health, floors = self.production, self.health, self.health.floors
        return {
            "recommendation": self.advice.action,
            "advice": f"{self.advice.headline} {self.advice.reason}",
            **asdict(self.whole),
            "raw_std": np.std((made.reading - made.setpoint)[made.steady], ddof=1),
            "average": made.average * made.log.dt,
            "band": self.band,
            "flow": made.flow,
            **{name: getattr(health, name) for name in (*_OF_HEALTH, "delay", "delay_source")},
            "feedback_floor": floors and floors.feedback,
            "feedforward_floor": floors.feedforward if floors and health.disturbances else None,
            "feedforward_signals": floors.signals if floors else (),
            "brands": self.by_brand,
            "batches": self._table(),
            "notes": self.method(),
            "dropped": made.dropped,
        }

    def _table(self) -> list[dict[str, Any]]:
        return [
            {"batch": lot.name, "brand": lot.brand, "start": self._start(lot), **asdict(figures)}
            for lot, figures in zip(self.production.lots, self.by_batch, strict=True)
        ]

    def _start(self, lot: Lot) -> str | float:
        log = self.production.log
        seconds = float(log.time[lot.rows.start + np.argmax(self.production.masses[lot.rows] > 0)])
        return (log.start + timedelta(seconds=seconds)).isoformat(timespec="seconds") if log.start else seconds

    def brand_table(self) -> TextTable:
        return self._figures_table(["brand"], [([name], one) for name, one in self.by_brand.items()])

    def batch_table(self) -> TextTable:
        keys = ["batch", "brand"] if self.by_brand else ["batch"]
        lots = zip(self.production.lots, self.by_batch, strict=True)
        return self._figures_table(keys, [([lot.name, lot.brand or "–"][: len(keys)], one) for lot, one in lots])

    def _figures_table(self, keys: list[str], rows: list[tuple[list[str], Figures]]) -> TextTable:
        places = decimals([self.whole.std], digits=2)
        cells = []
        for names, one in rows:
            row = dict(zip(keys, names, strict=True))
            row |= {"mean": number(one.mean, places), "spread": number(one.std, places)}
            if self.band is not None:
                row |= {"Cpk": number(one.cpk, 2), "Ppk": number(one.ppk, 2), "off-spec": percent(one.off_spec)}
                row |= {"in head": percent(one.off_spec_head), "in tail": percent(one.off_spec_tail)}
            if not math.isnan(self.whole.off_spec_mass):
                row["its mass"] = number(one.off_spec_mass, decimals([self.whole.mass]))
            cells.append(row)
        return TextTable(list(cells[0]), [list(row.values()) for row in cells])

    def findings(self) -> dict[str, str]:
        whole, health = self.whole, self.health
        found = {"Spread": f"{number(whole.std)} in steady running"}
        if self.band is not None:
            found["Spread"] += f", with {percent(whole.out_of_band)} of that time outside ±{self.band:g}"
            found["Off-spec"] = (
                f"{percent(whole.off_spec)} of {'all product' if self.production.flow else 'the running time'}: "
                f"{percent(whole.off_spec_head)} in heads, {percent(whole.off_spec_steady)} in steady running, "
                f"{percent(whole.off_spec_breaks)} at breaks and {percent(whole.off_spec_tail)} in tails"
            )
        found["Valve"] = (
            f"in manual for {percent(health.manual_share)} of the running time and at a limit for "
            f"{percent(health.limit_share)}; it travels {rounded(health.travel_per_hour)} an hour"
        )
        found["Oscillation"] = f"every {rounded(health.oscillation)} s" if health.oscillation else "none found"
        if health.swings_with:
            found["Oscillation"] += f", in step with {health.swings_with}"
        found["Stiction"] = f"a band of about {rounded(health.stiction)}" if health.stiction else "none found"
        for column, band in health.other_stiction.items():
            found["Stiction"] += f". In another loop, {column} sticks by about {rounded(band)}: assess that one too"
        found["Dead time"] = f"{rounded(health.delay)} s, {_DELAY_SOURCES[health.delay_source]}"
        if floors := health.floors:
            found["Least spread"] = f"{rounded(floors.feedback)} with any feedback"
            if floors.signals:
                found["Least spread"] += (
                    f", and {rounded(floors.feedforward)} with {', '.join(floors.signals)} fed forward"
                )
            elif health.disturbances:
                found["Least spread"] += "; feeding the logged disturbances forward would not lower it"
        return found

    def method(self) -> list[str]:
        """What was assumed on the way."""
        made, dt = self.production, self.production.log.dt
        notes = []
        if self.band is None:
            notes.append("Give --band for Cpk, Ppk and the off-spec share.")
        if not made.has_setpoint:
            group = "brand" if self.by_brand else "batch"
            notes.append(f"The log has no setpoint, so each {group}'s median reading stands for it. Give --setpoint.")
        if made.average > 1:
            notes.append(
                f"Figures are of {made.average * dt:g} s means of {self.column(OUTLET)}, to leave out probe noise."
            )
        if not made.running.all() or len(self.by_brand) > 1:
            head, tail = (rounded(length * made.response * dt) for length in (HEAD_LENGTH, TAIL_LENGTH))
            notes.append(f"A head is the first {head} s of product at the probe, and a tail the last {tail} s.")
        if made.flow:
            notes.append(f"Product is weighed by {made.flow}: a mass is in kg if that is in kg/h.")
        if not made.columns.mode:
            notes.append(f"Manual spells are guessed from where {self.column(VALVE)} stands still. Give --mode.")
        return notes

    def _summary(self) -> Summary:
        if self.by_brand:
            yield from (self.brand_table(), "")
        if len(self.by_batch) <= MOST_PRINTED:
            yield from (self.batch_table(), "")
        else:
            yield f"There are {len(self.by_batch)} batches. The page of --out and --json list them."
        yield from (f"{name}: {text}." for name, text in self.findings().items())
        yield from self.method()
        yield from left_out(self.production.dropped)
        yield from ("", f"{self.advice.headline} {self.advice.reason}")
