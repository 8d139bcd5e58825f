"""The one thing to do next. The rules are tried in order, the gravest first."""

from typing import Literal, NamedTuple

from drumloop.assessment.health import Health
from drumloop.pages.words import Words, percent
from drumloop.production.figures import Figures

Action = Literal["leave", "retune", "feedforward", "mend-valve", "step-test"]

OFTEN_AT_A_LIMIT = 0.2
MOSTLY_MANUAL = 0.8
RARELY_OUT = 0.01
# A floor asks for a perfect controller and a valve without limits, so it must lie well below today's spread.
WORTH_RETUNING = 0.6
WORTH_FEEDFORWARD = 0.8  # of the feedback floor


class Advice(NamedTuple):
    action: Action
    headline: str
    reason: str


def rounded(value: float) -> str:
    """Two significant digits, which is all that these estimates are good for."""
    return f"{float(f'{value:.2g}'):,.10g}"


def advise(whole: Figures, health: Health, valve: str) -> Advice:
    return _fault(health, valve) or _improvement(whole, health, valve)


def _fault(health: Health, valve: str) -> Advice | None:
    if health.stiction:
        reason = f"{valve} must move by about {rounded(health.stiction)} before the valve follows. No tune cures that."
        return Advice("mend-valve", "Mend the valve: it sticks.", reason)
    if health.manual_share > MOSTLY_MANUAL:
        return None
    if health.oscillation and not health.swings_with:
        reason = (
            f"It swings every {rounded(health.oscillation)} s, with no sign of a sticking valve. Halve the gain. "
            "If that only slows the swing, have the valve checked. If it goes on in manual, it comes from upstream."
        )
        return Advice("retune", "Retune: the loop oscillates.", reason)
    if health.limit_share > OFTEN_AT_A_LIMIT:
        reason = (
            f"{valve} is at a limit for {percent(health.limit_share)} of the time, and no controller can act there. "
            "Check the valve's size and its supply."
        )
        return Advice("mend-valve", "Mend the valve: it runs out of range.", reason)
    return None


def _improvement(whole: Figures, health: Health, valve: str) -> Advice:
    floors = health.floors
    if whole.out_of_band < RARELY_OUT:
        reason = f"In steady running the outlet is within its band for {percent(1 - whole.out_of_band)} of the time."
        return Advice("leave", "Leave it as it is.", reason)
    if health.manual_share > MOSTLY_MANUAL:
        return _step_test(f"The loop is in manual for {percent(health.manual_share)} of the time.", health, valve)
    if abs(whole.offset) > whole.std:
        reason = f"It is {rounded(whole.offset)} off its setpoint on average. It needs more integral action."
        return Advice("retune", "Retune: the outlet stays off its setpoint.", reason)
    if floors is None:
        return _step_test("The log is too short to show what could be gained.", health, valve)

    now, feedback, feedforward = map(rounded, (floors.present, floors.feedback, floors.feedforward))
    known = health.delay_source != "assumed"
    retune = known and floors.feedback < WORTH_RETUNING * floors.present
    feed = floors.feedforward < WORTH_FEEDFORWARD * floors.feedback
    # Where both would help, the one that cuts the spread by the larger factor comes first.
    if feed and (not retune or floors.feedforward * floors.present < floors.feedback**2):
        reason = (
            f"The spread in automatic is {now}, and no tune can bring it below about {feedback}. "
            f"With feedforward it could come down to {feedforward} at best."
        )
        return Advice("feedforward", f"Add feedforward from {Words().listed(floors.signals)}.", reason)
    if retune:
        reason = f"The spread in automatic is {now}, and feedback alone could bring it down to {feedback} at best."
        return Advice("retune", "Retune: the loop is slower than its dead time calls for.", reason)
    if not known:
        return _step_test("This log does not show the dead time, on which any gain depends.", health, valve)
    reason = f"The spread in automatic is {now}, and no tune can bring it below about {feedback}. " + (
        "Feedforward from the logged signals would add little, so look for the cause upstream."
        if health.disturbances
        else "To see what feedforward could gain, name the measured disturbances with --disturbance."
    )
    return Advice("leave", "Leave the tuning as it is.", reason)


def _step_test(why: str, health: Health, valve: str) -> Advice:
    """Under feedback the valve moves about as far as the disturbances do, so three of its spreads stand out."""
    automatic = health.manual_share <= MOSTLY_MANUAL and health.valve_spread > 0
    size = rounded(3 * health.valve_spread) if automatic else "enough to move the outlet well clear of its noise"
    test = (
        f"In manual and in steady running, step {valve} up and down by {size}, six times. Hold each step for "
        f"{rounded(4 * health.memory + health.delay)} s, or until the outlet has answered, and give the log to "
        "`drumloop identify`."
    )
    return Advice("step-test", "Run a step test.", f"{why} {test}")
