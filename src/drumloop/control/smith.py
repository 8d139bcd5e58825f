"""The Smith predictor: a PI that sees the reading plus what the model says is already on its way."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import brentq

from drumloop.arrays import Floats
from drumloop.control.controller import Controller
from drumloop.control.design import Response, SampledPath, peak_sensitivity
from drumloop.control.gains import Gains
from drumloop.control.model import ControllerModel
from drumloop.control.observer import Observer
from drumloop.control.pid import Pid, build_pid, pid_feedback
from drumloop.control.settings import WithGains
from drumloop.engine import block
from drumloop.models.dynamics import clamp, mean_delay
from drumloop.models.status import OK


@block
class Smith(NamedTuple):
    pid: Pid
    presets: Floats

    def move(self, observer: Observer, setpoint: float, valve: float, tracking: bool) -> tuple[float, int]:
        model = observer.model
        foreseen = observer.state[0].outlet + model.state[0].undelayed - model.outlet[0]
        return self.pid.act(observer, setpoint, foreseen, model.blended(self.presets), valve, tracking), OK

    def follow_valve(self, valve: float, command: float) -> None:
        self.pid.follow_valve(valve, command)


class SmithSettings(WithGains):
    """Its PI is far too strong without the predictor, so it cannot go into a PID block."""

    kind: Literal["smith"]
    complexity = 2
    colour = "#c9b79c"
    reads_disturbances = has_derivative = False

    def design(self, path: SampledPath, ms: float, most_noise_gain: float = math.inf) -> Gains:
        return design_smith(path, ms, math.inf if path.is_first_order else most_noise_gain)

    def build(self, model: ControllerModel) -> Controller:
        gains, pole = self.gains(model), self.filter_pole(model.period)
        inner = pid_feedback(gains, pole, model)
        return Controller(
            model,
            Smith(build_pid(gains, pole, model), np.array(model.presets)),
            by_brand=[one._asdict() for one in gains],
            feedback=list(map(smith_feedback, model.paths, inner)),
            inner_loops=[pi * path.undelayed for pi, path in zip(inner, model.paths, strict=True)],
        )


def smith_feedback(path: SampledPath, inner: Response) -> Response:
    return inner / (1 + inner * (path.undelayed - path.response))


@lru_cache(maxsize=256)
def design_smith(path: SampledPath, ms: float, largest_kp: float) -> Gains:
    """A PI. Its integral time is searched too, since cancelling a slow lag leaves loads to fade slowly."""

    def feedback(gains: Gains) -> Response:
        return smith_feedback(path, gains.response(path.period, path.z_inverse))

    def quickest(ti: float) -> Gains:
        def excess(kp: float) -> float:
            return peak_sensitivity(feedback(Gains(kp, ti)) * path.response) - ms

        # Walk up from a gain that is surely stable, as far as one that settles the inner loop in a period.
        ceiling = 1 / (path.gain * (1 - path.pole) * (1 + path.period / ti))
        ceiling = clamp(ceiling, -largest_kp, largest_kp)
        for kp in ceiling * 1.4 ** np.arange(-24.0, 1.0):
            if excess(kp) > 0:
                return Gains(brentq(excess, kp / 1.4, kp, rtol=1e-3) if excess(kp / 1.4) < 0 else kp / 1.4, ti)
        return Gains(ceiling, ti)

    lag = path.period * max(mean_delay(path.pole) + mean_delay(path.second_pole), 0.2)
    candidates = [quickest(lag * share) for share in (1.5, 1.0, 0.7, 0.5, 0.3, 0.15)]
    return min(candidates, key=lambda gains: path.load_iae(feedback(gains)))
