"""From a controller file, a recipe and a predictor to a controller."""

import copy
import operator
from functools import reduce
from typing import Annotated, cast

from pydantic import Field

from drumloop.config.load import Source, load
from drumloop.control import custom, feedforward, pid, smith  # noqa: F401  # each defines its kinds
from drumloop.control.controller import Controller
from drumloop.control.model import ControllerModel
from drumloop.control.mpc import settings as mpc  # noqa: F401
from drumloop.control.settings import ControllerSettings
from drumloop.errors import UnsuitedController
from drumloop.models.predictor import Predictor
from drumloop.models.recipe import Recipe

DEFAULT_CONTROLLERS = ("pid", "smith", "pid-ff", "elman-ff", "linear-mpc", "elman-mpc")
_BY_KIND = Field(discriminator="kind")


def load_controller(source: Source) -> ControllerSettings:
    any_kind = reduce(operator.or_, ControllerSettings.kinds.values())
    return cast(ControllerSettings, load("controllers", source, Annotated[any_kind, _BY_KIND]))


def build_controller(settings: ControllerSettings, recipe: Recipe, predictor: Predictor) -> Controller:
    if predictor.integrating and not settings.suits_integrators:
        raise UnsuitedController(
            f"controller {settings.name} needs a plant that settles by itself, and this one integrates. "
            "Use pid or pid-ff."
        )
    return settings.build(ControllerModel(settings, recipe, predictor))


def retuned(controller: Controller, settings: ControllerSettings) -> Controller:
    """For settings that differ only in gains and weights. What is known of the plant is not worked out again."""
    model = copy.copy(controller.model)
    vars(model)["settings"] = settings
    return settings.build(model)
