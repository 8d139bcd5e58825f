"""What `identify` said of the model that a command works on, and how every command shows it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from drumloop.models.evidence import GRADES, Evidence, Grade, worst_grade
from drumloop.models.path import ProcessPath
from drumloop.models.predictor import Predictor
from drumloop.models.predictor_file import load_predictor
from drumloop.pages.words import Words, short
from drumloop.results import Summary
from drumloop.simulation.plant import Plant
from drumloop.storage import PathLike

TIMES = ("time_constant", "second_time_constant", "delay")
WIDEST_BOX = 5.0  # times the plant's own gain, or its response time
WEAKEST_GAIN = 0.05  # of the model's own. A box stops here, since no feedback suits both signs.


class Identified(NamedTuple):
    """One brand's valve path, with its verdict and intervals."""

    path: ProcessPath
    evidence: Evidence
    sample_time: float

    @property
    def gain_share(self) -> float:
        """The gain's interval, as a share of the gain."""
        return self.evidence.intervals.gain / abs(self.path.gain)

    def gain_factors(self, widening: float = 1.0) -> tuple[float, float]:
        share = min(self.gain_share, WIDEST_BOX - 1)
        return max(max(1 - share, 0.0) ** widening, WEAKEST_GAIN), 1 + widening * share

    def seconds(self, name: str) -> float:
        """The interval of a time, as far as a box follows it."""
        widest = WIDEST_BOX * max(self.path.response_time, 10 * self.sample_time)
        return min(float(getattr(self.evidence.intervals, name)), widest)

    def describe(self, say: Words) -> str:
        def stated(name: str, key: str) -> str:
            interval = getattr(self.evidence.intervals, name)
            return say(f"model.{key}", value=short(getattr(self.path, name)), interval=short(float(f"{interval:.2g}")))

        times = [name for name in TIMES if name == "delay" or getattr(self.path, name) or self.seconds(name)]
        if len(times) > 1 and self.seconds("response_time"):
            times.append("response_time")
        gain = stated("gain", "slope" if self.path.integrating else "gain")
        return say.listed([gain, *(stated(name, name) for name in times)])


@dataclass(frozen=True)
class Trust:
    """It holds only the brands that were identified, so it is empty for a plant that was written by hand."""

    brands: Mapping[str, Identified] = field(default_factory=dict)

    @classmethod
    def of(cls, plant: Plant | None, predictor: PathLike | Predictor | None = None) -> "Trust":
        """The word of the user's predictor, unless the plant file's is worse: that is what gets simulated."""
        written = plant.brands if plant else {}
        brands = {
            name: Identified(one.path, one.identified, plant.sample_time)
            for name, one in written.items()
            if plant and one.identified
        }
        if predictor is None:
            return cls(brands)
        learnt = predictor if isinstance(predictor, Predictor) else load_predictor(predictor)
        models = {next(iter(written)): learnt.first, **learnt.brands} if written else learnt.brands
        for name in written or models:
            if name not in models or (evidence := models[name].identified) is None:
                continue
            if name not in brands or GRADES.index(evidence.verdict) >= GRADES.index(brands[name].evidence.verdict):
                brands[name] = Identified(models[name].paths[0], evidence, learnt.sample_time)
        return cls(brands)

    @property
    def verdict(self) -> Grade:
        """The worst brand's."""
        return worst_grade(one.evidence.verdict for one in self.brands.values())

    @property
    def allows_sign_off(self) -> bool:
        return self.verdict == "good"

    def data(self) -> dict[str, Any]:
        """Its part of a result's JSON."""
        brands = {name: asdict(one.evidence) | {"path": one.path.to_dict()} for name, one in self.brands.items()}
        return {"identified": brands} if brands else {}

    def sentences(self, lang: str = "en") -> list[str]:
        say, lines = Words(lang), []
        for name, one in self.brands.items():
            key = "model.of_brand" if len(self.brands) > 1 or name != "A" else "model.only"
            parts = [say(key, brand=name, verdict=say(f"model.{one.evidence.verdict}"), path=one.describe(say))]
            if one.evidence.reason:
                parts.append(one.evidence.reason)
            if one.gain_share >= 1:
                parts.append(say("model.no_sign"))
            lines.append(say.joined(parts))
        return lines if self.allows_sign_off else [*lines, say("model.mend")]

    def summary(self, lang: str = "en") -> Summary:
        """The first lines that a command prints."""
        if self.brands:
            yield from (*self.sentences(lang), "")
