"""The base of every validated setting."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

LARGEST = 1e15  # beyond any engineering unit, and far from where sums of squares overflow


def _within_reach(value: float) -> float:
    if abs(value) > LARGEST:
        raise ValueError(f"{value:g} is beyond ±{LARGEST:g}. Choose a larger unit, or leave out a limit that is none")
    return value


Number = Annotated[float, Field(strict=True), AfterValidator(_within_reach)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)
    expanded_keys: ClassVar[tuple[str, ...]] = ()  # those that a file may hold beside the fields


class SettingsFile(Settings):
    """The top level of a TOML file. `name` comes from the file's name."""

    expanded_keys: ClassVar[tuple[str, ...]] = ("based_on",)
    version: Literal[1] = 1
    name: str = ""
    description: str = ""


class StoredOptions(Settings):
    """A plant file's `[log]` table: the options with which `identify` read the log, under their keywords."""

    input: str | None = None
    output: str | None = None
    disturbances: list[str] | None = None
    brand: str | None = None
    mode: str | None = None
    setpoint: str | None = None
    time: str | None = None
    dt: Positive | None = None
    date_order: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    hold: list[str] | None = None
    good: list[str] | None = None


def require_order(low: float | None, high: float | None) -> None:
    if low is not None and high is not None and low >= high:
        raise ValueError(f"low ({low:g}) must be below high ({high:g})")


def merged(base: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """Tables merge, lists of events join, and any other value replaces."""
    result = dict(base)
    for key, value in own.items():
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            value = merged(base[key], value)
        elif key == "events" and isinstance(value, list) and isinstance(base.get(key), list):
            value = base[key] + value
        result[key] = value
    return result
