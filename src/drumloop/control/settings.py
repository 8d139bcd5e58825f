"""The settings that controllers share. Whatever a file leaves out follows from the learnt model."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, get_args

from pydantic import Field, model_validator

from drumloop.control.design import SampledPath, design_pid
from drumloop.control.gains import FILTER_RATIO, Gains
from drumloop.control.two_stage_pid import design_two_stage_pid
from drumloop.settings import NonNegative, Number, Positive, Settings, SettingsFile, require_order

if TYPE_CHECKING:
    from drumloop.control.controller import Controller
    from drumloop.control.model import ControllerModel

MaxSensitivity = Annotated[Number, Field(ge=1.05, le=4)]


class GuardSettings(Settings):
    enabled: bool = True
    jump: Positive | None = None  # the largest believable change of the outlet in a sample
    frozen_after: Positive | None = None
    recovery: Positive | None = None  # how long a mended probe takes to regain full trust


class ControllerSettings(SettingsFile):
    """A subclass with a `kind` of its own is a kind of controller. Its class variables say what that kind can do."""

    kinds: ClassVar[dict[str, type["ControllerSettings"]]] = {}
    complexity: ClassVar[int] = 100  # of controllers that are too close to call, the verdict names the simplest
    colour: ClassVar[str | None] = None  # in plots, for the controller that has the kind's name
    reads_disturbances: ClassVar[bool] = True
    uses_network: ClassVar[bool] = False
    suits_integrators: ClassVar[bool] = False
    has_pid: ClassVar[bool] = False  # its gains can go into a PLC's PID block
    feedback_is_pid: ClassVar[bool] = False  # and nothing else feeds back
    acts_often: ClassVar[bool] = False  # more often than the predictor steps, where the plant has two stages
    strength: ClassVar[str | None] = None  # the key that sets the loop's gain; `tune` needs one

    kind: str
    plant: str | None = None  # the one that it was tuned for, on which `plc` checks it
    period: Positive | None = None
    ms: MaxSensitivity = 1.6
    low: Number | None = None  # limits on the command, inside the valve's own
    high: Number | None = None
    transition: NonNegative | None = None  # from one brand's model to the next
    guard: GuardSettings = GuardSettings()

    def __init_subclass__(cls) -> None:
        for kind in get_args(vars(cls).get("__annotations__", {}).get("kind")):
            cls.kinds[kind] = cls

    @model_validator(mode="before")
    @classmethod
    def _plant_from_description(cls, data: Any) -> Any:
        """drumloop 0.1.0 named the plant only there."""
        tuned_for = isinstance(data, dict) and re.match(r"Tuned for (.+) on ", str(data.get("description")))
        return {"plant": tuned_for[1], **data} if tuned_for else data

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        require_order(self.low, self.high)
        return self

    @classmethod
    def is_plain_pid(cls) -> bool:
        return cls.feedback_is_pid and not cls.reads_disturbances

    @property
    def trims_heads(self) -> bool:
        return False

    def build(self, model: "ControllerModel") -> "Controller":
        raise NotImplementedError


class WithHeadTrim(ControllerSettings):
    """A kind that cancels the measured disturbances, so that what is left of a head's error can be learnt."""

    head_trim: bool = True

    @property
    def trims_heads(self) -> bool:
        return self.head_trim


class GainSettings(Settings):
    """`kp (1 + 1/(ti s) + td s/(derivative_filter s + 1))`. A `ti` of 0 switches the integral off."""

    kp: Number | None = None
    ti: NonNegative | None = None
    td: NonNegative | None = None
    derivative_filter: NonNegative | None = None

    @model_validator(mode="after")
    def _check_gains(self) -> Self:
        given = [self.kp, self.ti, self.td, self.derivative_filter]
        if any(value is not None for value in given) and None in given[:2]:
            raise ValueError("give both kp and ti, or leave all the gains out to have them designed")
        return self

    def written(self) -> Gains | None:
        """The gains as the file gives them, if it does."""
        if self.kp is None:
            return None
        td = self.td or 0.0
        smoothing = td / FILTER_RATIO if self.derivative_filter is None else self.derivative_filter
        return Gains(self.kp, self.ti or 0.0, td, smoothing)


class WithGains(ControllerSettings, GainSettings):
    """A kind with a PID's gains, for all brands or for each."""

    strength: ClassVar[str | None] = "kp"
    brand_settings: ClassVar[type[GainSettings]] = GainSettings
    has_derivative: ClassVar[bool] = True
    acts_often = True

    reading_filter: NonNegative = 0.0  # a time constant on the PID's measurement
    brands: Mapping[str, GainSettings] = Field(default_factory=dict)

    def filter_pole(self, period: float) -> float:
        return math.exp(-period / self.reading_filter) if self.reading_filter else 0.0

    def design(self, path: SampledPath, ms: float, most_noise_gain: float = math.inf) -> Gains:
        return design_pid(path, ms) if path.is_first_order else design_two_stage_pid(path, ms, most_noise_gain)

    def gains(self, model: "ControllerModel") -> list[Gains]:
        """Each brand's own, or else the file's, or else designed ones."""
        model.check_brands(list(self.brands))
        model.check_filter(self.reading_filter)
        gains = []
        for name, path in zip(model.recipe.brands, model.paths, strict=True):
            given = self.brands.get(name, self).written() or self.written()
            if given:
                model.with_sign_of(path.gain, "kp", given.kp)
            filtered = replace(path, filter_pole=self.filter_pole(model.period))
            gains.append(given or self.design(filtered, self.ms, model.most_noise_gain))
        return gains
