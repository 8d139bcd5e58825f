"""What each controller would have done on a recorded day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from drumloop.analysis.trust import Trust
from drumloop.control.controller import Controller
from drumloop.errors import InputError, suggest
from drumloop.logs.log import left_out
from drumloop.models.recipe import OUTLET, VALVE
from drumloop.pages.words import Words
from drumloop.results import Figure, Result, Summary
from drumloop.whatif import text
from drumloop.whatif.day import Day
from drumloop.whatif.outcomes import AS_LOGGED, Estimate, Outcome, Scores, changed

TOO_CLOSE = 0.02  # a smaller lead in IAE is no reason to choose the more complex controller
LEAST_GAIN = 0.05  # nor is a smaller one over the log a reason to change anything


@dataclass(frozen=True, eq=False, repr=False)
class WhatIf(Result):
    """`results` has a row for the log as it was and one for each controller. `brands` has such rows for each brand."""

    day: Day
    trust: Trust
    _built: Sequence[Controller]
    outcomes: Mapping[str, Outcome]
    unsuited: Mapping[str, str]  # each controller that cannot work on the plant, and why
    old: str | None  # the controller that the line runs today
    lang: str

    def __repr__(self) -> str:
        return f"WhatIf({self.day.made.log.source}: {', '.join(self.outcomes)})"

    @property
    def results(self) -> list[dict[str, Any]]:
        return [_row(name, one.whole) for name, one in self.outcomes.items()]

    @property
    def brands(self) -> dict[str, list[dict[str, Any]]]:
        return {
            brand: [_row(name, one.brands[brand]) for name, one in self.outcomes.items()]
            for brand in self.outcomes[AS_LOGGED].brands
        }

    def scores(self, controller: str) -> Scores:
        return self.outcomes[controller].whole.value

    @property
    def predictor(self) -> Mapping[str, Any]:
        """Where it came from."""
        return self._built[0].model.learnt.provenance

    @property
    def learnt_from_log(self) -> bool:
        return "hash" in self.predictor and self.predictor["hash"] == self.day.made.log.hash

    @property
    def without_network(self) -> list[str]:
        """The Elman controllers whose predictor kept no network. They ran on its linear paths."""
        models = (one.model for one in self._built)
        return [one.settings.name for one in models if one.settings.uses_network and not one.learnt.has_network]

    @property
    def has_simulated_network(self) -> bool:
        return "hash" not in self.predictor and any(one.model.predictor.has_network for one in self._built)

    @cached_property
    def leader(self) -> str:
        """The simplest of the new controllers that come near the least IAE."""
        new = [one for one in self._built if one.name != self.old]
        ranked = [one for one in new if one.name not in self.without_network] or new
        least = min(self.scores(one.name).iae for one in ranked)
        level = [one for one in ranked if self.scores(one.name).iae <= (1 + TOO_CLOSE) * least]
        return min(level, key=lambda one: one.model.settings.complexity).name

    @property
    def best(self) -> str:
        """The leader, if it clearly lowers the error and makes no more off-spec product. Otherwise `as logged`."""
        before, after = self.scores(AS_LOGGED), self.scores(self.leader)
        gains = after.iae < (1 - LEAST_GAIN) * before.iae and after.off_spec <= before.off_spec
        return self.leader if gains else AS_LOGGED

    @property
    def losing_brands(self) -> list[str]:
        """Those that the leader would have run clearly worse."""
        before, after = (self.outcomes[name].brands for name in (AS_LOGGED, self.leader))
        return [name for name in before if after[name].value.iae > (1 + LEAST_GAIN) * before[name].value.iae]

    @property
    def manual_share(self) -> float:
        return float(np.mean(self.day.manual[self.day.made.running]))

    def signals(self, controller: str) -> pl.DataFrame:
        """The time, the valve and the reading under one controller, for each row of the log."""
        if controller not in self.outcomes:
            raise InputError(f"{controller} was not replayed. {suggest(controller, self.outcomes)}")
        made, trace = self.day.made, self.outcomes[controller].trace
        columns = {"time": made.log.time, VALVE: trace.valve, OUTLET: changed(made, trace).reading}
        return pl.DataFrame(columns, nan_to_null=True)

    def plot(self) -> Figure:
        """The log as it was, above the same hours under the leading controller."""
        from drumloop.whatif.plots import before_and_after_plot

        return before_and_after_plot(self, Words(self.lang))

    def _table(self) -> Any:
        return self.results

    def _data(self) -> Mapping[str, Any]:
        say = Words(self.lang)
        own = ("results", "brands", "best", "old", "learnt_from_log", "without_network", "manual_share", "unsuited")
        said = {"verdict": [*text.verdict(self, say), *text.cautions(self, say)], "notes": text.method(self, say)}
        return self.trust.data() | self._values(*own) | said | {"dropped": self.day.made.dropped, "simulated": True}

    def _summary(self) -> Summary:
        say = Words(self.lang)
        yield from self.trust.summary(self.lang)
        yield from (*text.verdict(self, say), *text.cautions(self, say), "")
        yield from (text.controllers_table(self, say), "")
        if self.outcomes[AS_LOGGED].brands:
            yield from (text.brands_table(self, say), "")
        yield from (f"Skipped: {reason}" for reason in self.unsuited.values())
        yield from text.method(self, say)
        yield from left_out(self.day.made.dropped)


def _row(controller: str, estimate: Estimate) -> dict[str, Any]:
    return {"scenario": "log", "controller": controller} | estimate.to_dict()
