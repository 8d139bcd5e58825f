"""What a person must know before typing a block's values in."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from drumloop.control.feedforward import ElmanFeedforwardSettings
from drumloop.control.gains import Gains
from drumloop.control.settings import ControllerSettings
from drumloop.deployment.blocks import Block, Law, Wiring
from drumloop.deployment.check import AS_TYPED, DESIGNED, Check
from drumloop.deployment.values import plain, spelt
from drumloop.simulation.plant import Plant


def scope_notes(settings: ControllerSettings, block: Block) -> Iterator[str]:
    """What of the controller the values leave out."""
    name = settings.name
    if not settings.has_pid:
        yield (
            f"{name} needs its model, so it does not fit in a PID block: run it with drumloop.Stepper. These values "
            "are a plain PID of the same Ms, to stand by in the PLC. They will not give its scores."
        )
    elif not settings.feedback_is_pid:
        yield f"These are the gains that {name} hands to its Python code. They hold only if that code is a plain PID."
    elif settings.reads_disturbances:
        yield (
            f"These values are the PID of {name}, and alone they will not give its scores. Its feedforward needs the "
            f"model: run the whole controller with drumloop.Stepper. A feedforward of your own enters at "
            f"{block.feedforward}."
        )
    if settings.has_pid and (seconds := getattr(settings, "reading_filter", 0)):
        yield f"The block has no reading_filter. Pass its measurement through a first-order lag of {seconds:g} s."
    if isinstance(settings, ElmanFeedforwardSettings) and settings.kf is not None:
        limit = "" if settings.limit is None else f", limited to ±{settings.limit:g}"
        yield f"Its Kf, {settings.kf:g} valve units per unit of predicted error{limit}, has no place in the block."


def filter_change_notes(old: ControllerSettings, new: ControllerSettings) -> Iterator[str]:
    before, after = (getattr(one, "reading_filter", 0.0) for one in (old, new))
    if before != after:
        change = f"Set that lag to {after:g} s" if after else "Take that lag out"
        yield (
            f"The old controller's reading_filter is {before:g} s. {change} when you type the new values in, and "
            "restore it for a rollback. The old values are simulated after that change."
        )


def plant_note(plant: Plant | None) -> str:
    """For gains whose plant was not named."""
    if plant is None:
        return "NOT SIMULATED: these gains are for another plant, or too strong for the drum. Name it with --plant."
    return f"The plant is taken to be {plant.name}. For another, give --plant."


def span_note(block: Block, wiring: Wiring, origin: str, gains: Gains) -> str:
    span, name = f"a span of {wiring.span:g} ({origin})", block.terms[0]
    if not wiring.percent:
        scaled = spelt(plain(block.write(gains, replace(wiring, percent=True))[name].value))
        return (
            f"The block must see the measurement in its own units. If it sees % of span, add --percent: with {span}, "
            f"{name} is then {scaled}."
        )
    scaling = name if wiring.dependent or not block.is_logix else ", ".join(block.terms)
    return (
        f"The values are for {span}. Check it against the block's scaling, and give --span if it differs: "
        f"{scaling} must grow in proportion."
    )


def wiring_notes(wiring: Wiring, gains: Gains, window: float | None) -> Iterator[str]:
    shut, full = wiring.valve
    effect = "raises" if gains.kp > 0 else "lowers"
    yield f"The output's 0 to 100% is a valve of {shut:g} to {full:g} (--valve). More of it {effect} the measurement."
    feed = f" Feed it the mean of the last {window:g} s of readings, as the design does." if window else ""
    yield f"The block runs every {wiring.cycle:g} s (--cycle).{feed}"


def travel_notes(check: Check | None) -> Iterator[str]:
    if check and check.trials[AS_TYPED].travel > 1.5 * (designed := check.trials[DESIGNED].travel) > 0:
        yield (
            f"In this block the valve travels {check.trials[AS_TYPED].travel / designed:.1f} times as far as designed, "
            "since more noise gets through its derivative. Lengthen --cycle, or tune again without a derivative."
        )


def forced_changes(wanted: Mapping[str, Gains], laws: Mapping[str, Law]) -> Iterator[str]:
    """Where the block's own bounds moved a time by more than rounding does."""
    for brand, gains in wanted.items():
        for name in ("ti", "td"):
            before, after = getattr(gains, name), getattr(laws[brand].gains, name)
            if abs(after - before) > 0.02 * before:
                where = f" for {brand}" if len(wanted) > 1 else ""
                yield (
                    f"{name}{where} is {after:g} s in place of {before:.3g} s, since the block takes none below its "
                    "cycle. A shorter --cycle keeps it."
                )
