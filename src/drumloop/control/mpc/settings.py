"""The two kinds of MPC, and how one is put together."""

import math
from typing import Literal

import numpy as np

from drumloop.control.controller import Controller, Finisher
from drumloop.control.model import ControllerModel
from drumloop.control.mpc.accelerator import Mpc, MpcState
from drumloop.control.mpc.limited_steps import LimitedSteps
from drumloop.control.mpc.linear import LinearMpc
from drumloop.control.mpc.sensitivity import Sensitivity
from drumloop.control.observer import Observer
from drumloop.control.settings import WithHeadTrim
from drumloop.settings import Positive

PLANNED_MOVES = 22


class MpcSettings(WithHeadTrim):
    strength = "drift"

    horizon: Positive | None = None
    move_penalty: Positive = 0.05
    drift: Positive | None = None
    rate: Positive | None = None
    soft_band: Positive | None = None
    band_penalty: Positive = 100.0
    solver: Literal["gauss-newton", "casadi", "ipopt"] = "gauss-newton"

    def build(self, model: ControllerModel) -> Controller:
        model.check_horizon(self.horizon)
        paths, period, lags = model.paths, model.period, [path.lag for path in model.paths]
        default = max(math.floor(np.median(lags)) + PLANNED_MOVES, math.ceil(max(lags)) + PLANNED_MOVES // 2)
        steps = round(self.horizon / period) if self.horizon else default
        moves = steps - math.floor(min(lags))
        # A move is priced by what it does to the outlet in its first few periods, so one penalty suits any plant.
        penalties = [self.move_penalty * (path.gain * (1 - path.pole**4)) ** 2 for path in paths]
        linear = [LinearMpc(path, steps, moves, penalty) for path, penalty in zip(paths, penalties, strict=True)]
        drifts = [self.drift or one.drift_for(self.ms) for one in linear]
        observer = model.observer(steps, drifts)
        rate = min(self.rate or math.inf, model.recipe.rate, model.recipe.span / period)
        units = observer.model.networks.hidden.shape[2]
        law = Mpc(
            move_penalties=np.array(penalties),
            band=self.soft_band or math.inf,
            band_penalty=self.band_penalty,
            low=model.limits[0],
            high=model.limits[1],
            stroke=rate * period,
            compiled=self.solver == "gauss-newton",
            sensitivity=Sensitivity(
                np.zeros((steps + 1, moves)), np.zeros(steps + 1, np.int64), np.zeros((2, moves, units))
            ),
            plan=np.zeros(moves),
            trial=np.zeros(moves),
            direction=np.zeros(moves),
            gradient=np.zeros(moves),
            hessian=np.zeros((moves, moves)),
            factor=np.zeros((moves, moves)),
            errors=np.zeros(steps + 1),
            state=MpcState.records(),
        )
        return Controller(
            model,
            law,
            by_brand=[{"drift": drift} for drift in drifts],
            resolved={"horizon": steps * period, "rate": rate},
            feedback=[one.feedback(drift) for one, drift in zip(linear, drifts, strict=True)],
            observer=observer,
            finisher=lambda _: self._solver(law, observer),
        )

    def _solver(self, law: Mpc, observer: Observer) -> Finisher:
        if law.compiled:
            return LimitedSteps(law, observer)
        from drumloop.control.mpc.solvers import GaussNewton, Ipopt  # CasADi is slow to import

        return GaussNewton(law, observer) if self.solver == "casadi" else Ipopt(law, observer)


class LinearMpcSettings(MpcSettings):
    kind: Literal["linear-mpc"]
    complexity = 4
    colour = "#cc79a7"


class ElmanMpcSettings(MpcSettings):
    kind: Literal["elman-mpc"]
    complexity = 6
    colour = "#0072b2"
    uses_network = True
