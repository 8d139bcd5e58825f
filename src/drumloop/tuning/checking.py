"""The check of a tuning beside its baselines, on seeds that it was not tuned on."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from drumloop.analysis.margins import loop_through, on_plant, valve_path, worst_in
from drumloop.analysis.quality import BatchRules
from drumloop.comparison.outcomes import Outcome, run_scenarios
from drumloop.control.controller import Controller
from drumloop.control.pid import PidSettings
from drumloop.errors import InputError
from drumloop.simulation.plant import Plant
from drumloop.simulation.scenario import Scenario
from drumloop.simulation.settling import settled
from drumloop.tuning.knobs import with_values
from drumloop.tuning.limits import BOX_MS, Limits, Robustness
from drumloop.tuning.present import WORTH_RETUNING, Benefit, least_saving, quickening
from drumloop.tuning.result import CHECK_SEEDS, PRESENT, SEARCHED, SHOWN, TUNED, Candidate, Tuning, change, score_ratio
from drumloop.tuning.rules import by_rules
from drumloop.tuning.tuner import Tuner


def checked(tuner: Tuner) -> Tuning:
    """What the search found or, where that is not surely better, the user's present settings."""
    found = tuner.tuned[0]
    tuning = _beside_baselines(tuner, {TUNED: found})
    if not tuner.is_running:
        return tuning
    deciding = [one for one in tuning.outcomes + tuning.other_brands if tuner.decides(one.scenario)]
    controller = tuner.build(found)
    benefit = Benefit(
        expected=1 - score_ratio(deciding, PRESENT, "iae"),
        least=least_saving(tuner, controller),
        quickening=quickening(controller, tuner.present),
    )
    if (tuning.passed and benefit.is_sure) or not _may_stay(tuner, tuning):
        return tuning
    reasons = tuple(_why_kept(tuner, benefit, "travel" in tuning.binding))
    return _beside_baselines(tuner, {TUNED: _present(tuner), SEARCHED: found}, reasons)


def left_alone(tuner: Tuner, doubt: str) -> Tuning:
    """The user's present settings, where the model is too doubtful to search on."""
    tuning = _beside_baselines(tuner, {TUNED: _present(tuner)}, ("Keep the present settings.", doubt))
    if not _may_stay(tuner, tuning):
        raise InputError(doubt)
    return tuning


def _present(tuner: Tuner) -> Any:
    model = tuner.present.model
    return model.settings.model_copy(update={"period": model.period})


def _why_kept(tuner: Tuner, benefit: Benefit, is_held_by_travel: bool) -> Iterator[str]:
    where = " under the plant's own disturbances" if tuner.by_production else ""
    if benefit.expected < WORTH_RETUNING:
        yield f"Keep the present settings: retuning gains under {WORTH_RETUNING:.0%}{where}."
    else:
        yield "Keep the present settings: no others are surely better."
    found = f"With the best that the search found, the IAE is {change(1 - benefit.expected)} on the plant file"
    if benefit.least is not None:
        found += f", and at worst {change(1 - benefit.least)} within the model's uncertainty"
    yield f"{found}."
    if is_held_by_travel:
        yield "The limit on travel held the search back. A higher --travel may gain more."
    if tuner.by_production:
        yield "To tune for steps in the load instead, give --scenario load-step."
        if tuner.plant.signals and not tuner.present.signals:
            yield "Feedforward may gain more than any retuning: compare with pid-ff."


def _may_stay(tuner: Tuner, tuning: Tuning) -> bool:
    """Whether the present settings are what was asked for. They have proved themselves over the model's intervals."""
    has_derivative = any(own.get("td") for own in tuner.present.resolved["brands"].values())
    outcomes = tuning.outcomes + tuning.other_brands
    return _keeps_limits(tuning.candidates[PRESENT], PRESENT, outcomes, tuner.limits) and not (
        tuner.pi_only and has_derivative
    )


def _beside_baselines(tuner: Tuner, own: dict[str, Any], why_kept: tuple[str, ...] = ()) -> Tuning:
    plant, limits = tuner.plant, tuner.limits
    settings, finds = own[TUNED], [] if why_kept else tuner.tuned[1]
    named = {**own, PRESENT: tuner.present.model.settings, **_baselines(tuner, settings)}
    controllers = {name: tuner.build(one.model_copy(update={"name": name})) for name, one in named.items()}
    tuned, first = controllers[TUNED], next(iter(plant.brands))
    robustness = Robustness(plant, list(plant.brands), limits, tuned)
    outcomes = _compared(plant, tuner.scenarios, list(controllers.values()))
    other_brands = _compared(plant, _on_other_brands(tuner), [controllers[name] for name in (*own, PRESENT)])
    everywhere = outcomes + other_brands
    candidates = {
        name: Candidate(
            _values(controller, first),
            robustness.ms(controller),
            math.isfinite(robustness.ms(controller, "box")),
            {one.scenario.name: one.mean(name).iae for one in outcomes},
            {one.scenario.name: one.mean(name).travel for one in outcomes},
        )
        for name, controller in controllers.items()
    }
    boxes = {brand: limits.box(plant, brand) for brand in plant.brands}
    box_margins = {brand: worst_in(box, tuned, plant, brand) for brand, box in boxes.items()}
    travel = _busiest(everywhere, TUNED, limits)
    ms, box_ms = candidates[TUNED].ms, max(one.ms for one in box_margins.values())
    binds = {"ms": ms > 0.99 * limits.ms, "travel": travel.share > 0.8}
    binds["box"] = box_ms > 0.9 * BOX_MS
    strain = 0.0 if why_kept else robustness.strain(tuned, "intervals")
    binds["intervals"] = strain > 0.99
    noise_price = max((one.noise_price for one in finds), default=1.0)
    binds["noise"] = noise_price > 1
    outside = [
        name
        for name, one in candidates.items()
        if not _keeps_limits(one, name, outcomes, limits) or robustness.strain(controllers[name], "intervals") > 1
    ]
    return Tuning(
        plant=plant,
        settings=settings.model_copy(update={"name": TUNED}),
        period=tuned.model.period,
        limits=limits,
        brands={brand: _values(tuned, brand) for brand in plant.brands},
        ms=ms,
        margins=on_plant(tuned, plant),
        boxes=boxes,
        box_margins=box_margins,
        interval_ms={
            brand: Robustness(plant, [brand], limits, tuned).ms(tuned, "intervals") for brand in limits.trust.brands
        },
        least_gain=max(loop_through(tuned, plant, brand).least_gain() for brand in plant.brands) * math.isfinite(ms),
        keeps_quick=tuner.keeps_quick,
        noise_price=noise_price,
        calm_travel=max((one.calm_travel for one in finds if one.calm_travel), default=None),
        is_running=tuner.is_running,
        by_production=tuner.by_production,
        why_kept=why_kept,
        outside_limits=frozenset(outside),
        binding=tuple(name for name in binds if binds[name] and not why_kept),
        problem=_problem(limits, ms, box_ms, strain, travel),
        candidates=candidates,
        outcomes=outcomes,
        other_brands=other_brands,
    )


class _Travel(NamedTuple):
    share: float  # of the limit; 0 where there is none
    travel: float
    scenario: str


def _busiest(outcomes: Sequence[Outcome], name: str, limits: Limits) -> _Travel:
    """The scenario in which a candidate comes nearest to the limit on travel."""
    own, present = (np.array([one.mean(each).travel for one in outcomes]) for each in (name, PRESENT))
    shares = own / np.maximum(limits.most_travel(present), 1e-300)
    at = int(shares.argmax())
    return _Travel(float(shares[at]), float(own[at]), outcomes[at].scenario.name)


def _keeps_limits(candidate: Candidate, name: str, outcomes: Sequence[Outcome], limits: Limits) -> bool:
    return candidate.ms <= limits.ms and candidate.stable_over_box and _busiest(outcomes, name, limits).share <= 1


def _problem(limits: Limits, ms: float, box_ms: float, strain: float, busiest: _Travel) -> str | None:
    if ms > limits.ms:
        mend = "The predictor is too far from the plant file: use the two from one log."
        return f"The limit on Ms cannot be met: the least found is {ms:.3g}, over {limits.ms:g}. {mend}"
    if not math.isfinite(box_ms):
        return "No setting is stable over the whole box. Narrow it with --gain-range or --delay-range."
    if strain > 1:
        return "No setting keeps Ms within its limit over the model's intervals. Identify a better model, or tune pid."
    share, travel, scenario = busiest
    if share > 1:
        return (
            f"The limit on valve travel cannot be met: the calmest setting found that still controls travels "
            f"{travel:.4g} in {scenario}, over {travel / share:.4g}. Raise --travel to {1.05 * travel:.3g} or more."
        )
    return None


def _baselines(tuner: Tuner, tuned: Any) -> dict[str, Any]:
    """Each rule's gains in the present controller, or in a plain PID where that is of another kind."""
    plant, present = tuner.plant, tuner.present.model.settings
    shared = {name: getattr(tuned, name) for name in ("period", "low", "high", "transition", "guard")}
    frame = present if tuned.feedback_is_pid else PidSettings(kind="pid", **shared)
    reading_lag = plant.outlet.lag + getattr(frame, "reading_filter", 0.0)
    baselines: dict[str, Any] = {}
    for brand in tuner.groups:
        path = valve_path(plant, brand or next(iter(plant.brands)))
        pi_only = tuner.pi_only and tuned.feedback_is_pid
        for name, gains in by_rules(path, reading_lag, tuned.period, pi_only).items():
            so_far = baselines.get(name, frame.model_copy(update={"brands": {}}))
            baselines[name] = with_values(so_far, gains._asdict(), brand)
    return baselines


def _on_other_brands(tuner: Tuner) -> list[Scenario]:
    written = {(one.name, one.brand or next(iter(tuner.plant.brands))) for one in tuner.scenarios}
    return [
        one.model_copy(update={"name": f"{one.name}, brand {one.brand}"})
        for brand in tuner.groups
        for one in tuner.scenarios_for(brand)
        if one.brand and (one.name, one.brand) not in written
    ]


def _compared(plant: Plant, scenarios: Sequence[Scenario], controllers: list[Controller]) -> tuple[Outcome, ...]:
    """For as long as the first takes to settle. An unstable baseline would stretch the runs without end."""
    fixed = [settled(one, plant, controllers[:1]).model_copy(update={"until_settled": False}) for one in scenarios]
    return run_scenarios(plant, fixed, controllers, CHECK_SEEDS, BatchRules.of(plant)) if fixed else ()


def _values(controller: Controller, brand: str) -> dict[str, float]:
    resolved = {**controller.resolved, **controller.resolved["brands"][brand]}
    if not resolved.get("reading_filter"):
        resolved.pop("reading_filter", None)
    return {name: resolved[name] for name in SHOWN if name in resolved}
