"""A comparison's verdict in sentences."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from drumloop.analysis.margins import FRAGILE_MS
from drumloop.comparison.limits import SHARES, Limit
from drumloop.comparison.verdict import Lead, deciding
from drumloop.pages.words import Words, number, percent, short

if TYPE_CHECKING:
    from drumloop.comparison.result import Comparison

NAMED = 2  # cases that a sentence names before it counts the rest


class Point(NamedTuple):
    label: str
    text: str


def sentences(comparison: Comparison, lang: str = "en") -> list[str]:
    say = Words(lang)
    return [headline(comparison, say), *(say("join.label", **point._asdict()) for point in points(comparison, say))]


def headline(comparison: Comparison, say: Words) -> str:
    advice, trust = _advice(comparison, say), comparison.trust
    if trust.allows_sign_off:
        return advice
    return say("verdict.unsigned", verdict=say(f"model.{trust.verdict}"), headline=advice)


def _advice(comparison: Comparison, say: Words) -> str:
    verdict = comparison.verdict
    if not verdict.is_stable:
        return say("verdict.avoid", best=verdict.best)
    if verdict.keep_old:
        key = "verdict.keep" if comparison.meets_limits else "verdict.keep_safe"
        return say(key, old=comparison.old, best=verdict.best)
    if not comparison.meets_limits:
        has_new_rivals = any(one.over != comparison.old for one in verdict.leads)
        return say("verdict.none" if has_new_rivals else "verdict.misses", best=verdict.best)
    if not verdict.leads:
        return say("verdict.meets" if comparison.limits else "verdict.alone", best=verdict.best)
    return say("verdict.use", best=verdict.best)


def points(comparison: Comparison, say: Words) -> list[Point]:
    topics = {"limits": _limits, "error": _error, "choice": _choice, "network": _network, "beaten": _beaten}
    topics |= {"faults": _faults, "drift": _drift, "robustness": _robustness}
    texts = {topic: say.joined(write(comparison, say)) for topic, write in topics.items()}
    return [Point(say(f"label.{topic}"), text) for topic, text in texts.items() if text]


def _share(lead: Lead) -> str:
    size = f"{abs(lead.share):.0%}"
    return size if math.isnan(lead.interval) or lead.interval < 0.005 else f"{size} ± {lead.interval:.0%}"


def limit_value(limit: Limit, value: float) -> str:
    """With as many digits as tell it from the bound."""
    scale, sign = (100, "%") if limit.figure in SHARES else (1, "")
    for digits in range(3, 10):
        if (shown := float(f"{scale * value:.{digits}g}")) != round(scale * limit.bound, 9):
            break
    return f"{shown:.9g}{sign}" if math.isfinite(shown) else number(shown)


def limit_text(limit: Limit, say: Words) -> str:
    return f"{say(f'figure.{limit.figure}')} {'≥' if limit.is_floor else '≤'} {limit_value(limit, limit.bound)}"


def case(comparison: Comparison, scenario: str, brand: str | None, say: Words) -> str:
    """A scenario's name, with the brand unless `brand_note` tells it."""
    ran_on = [one.brand for one in comparison.everywhere if one.scenario.name == scenario]
    is_plain = ran_on == list(comparison.plant.brands)[:1]
    return scenario if is_plain else say("verdict.on_brand", scenario=scenario, brand=brand)


def brand_note(comparison: Comparison, say: Words) -> Iterator[str]:
    first, *others = comparison.plant.brands
    if others:
        yield say("report.first_brand", brand=first)


def _some(cases: list[str], say: Words) -> str:
    rest = [say("verdict.more", count=len(cases) - NAMED)] if len(cases) > NAMED + 1 else cases[NAMED:]
    return say.listed(cases[:NAMED] + rest)


def _limits(comparison: Comparison, say: Words) -> Iterator[str]:
    best, count = comparison.verdict.best, len(comparison.limits)
    missed = []
    for one in comparison.verdict.misses[best]:
        key = "verdict.miss" if one.limit.scenario else "verdict.miss_anywhere"
        limit, value = limit_text(one.limit, say), limit_value(one.limit, one.value)
        where = one.limit.scenario and case(comparison, one.limit.scenario, one.brand, say)
        missed.append(say(key, scenario=where, limit=limit, value=value))
    if missed:
        yield say("verdict.missed", best=best, missed=len(missed), count=count, cases=_some(missed, say))
    elif count:
        yield say("verdict.met", best=best, count=count)


def _error(comparison: Comparison, say: Words) -> Iterator[str]:
    """Against the strongest rival that it clearly beats, and against the old controller or else plain PID."""
    verdict, where = comparison.verdict, say.listed(comparison.verdict.judged_on)
    plain = [one.over for one in verdict.leads if comparison.kind_of(one.over).is_plain_pid()]
    rivals = [comparison.old] if comparison.old else plain[:1]
    rivals += [one.over for one in verdict.leads if one.is_clear and one.over not in comparison.without_network][:1]
    gaps = [
        say("verdict.below" if one.share > 0 else "verdict.above", share=_share(one), name=one.over)
        for one in map(verdict.lead_over, dict.fromkeys(rivals))
        if abs(one.share) >= 0.005
    ]
    shares = verdict.out_of_band
    band = _band(max(shares.values()), say)
    if len(comparison.plant.brands) > 1:
        key = "verdict.on_brands" if len(shares) > 1 else "verdict.on_brand"
        where = say(key, scenario=where, brand=say.listed(shares))
    if len(shares) > 1 and any(shares.values()):
        band = say("verdict.worst_brand", band=band, brand=max(shares, key=shares.__getitem__))
    key = "verdict.gaps" if gaps else "verdict.no_gaps"
    yield say(key, where=where, best=verdict.best, gaps=say.listed(gaps or [""], "also"), band=band)
    if verdict.worse_than_old and len(shares) > 1:
        yield say("verdict.worse_than_old", old=comparison.old, brands=say.listed(verdict.worse_than_old))
    if comparison.seeds == 1:
        yield say("verdict.one_seed")


def _choice(comparison: Comparison, say: Words) -> Iterator[str]:
    verdict = comparison.verdict
    best = verdict.best
    if verdict.level:
        yield say("verdict.level", best=best, names=_some(list(verdict.level), say))
        if all(comparison.kind_of(name).complexity > comparison.kind_of(best).complexity for name in verdict.level):
            yield say("verdict.simplest", name=best)
    judged = deciding(comparison.everywhere)
    ours, theirs = (sum(one.mean(name).travel for one in judged) for name in (verdict.calmest, best))
    if ours < 0.75 * theirs:
        yield say("verdict.calmest", name=verdict.calmest, share=f"{1 - ours / theirs:.0%}", other=best)


def _network(comparison: Comparison, say: Words) -> Iterator[str]:
    for name, linear in comparison.without_network.items():
        yield say("verdict.no_network", name=name, linear=linear)


def _beaten(comparison: Comparison, say: Words) -> Iterator[str]:
    wins: dict[str, list[str]] = {}
    for (scenario, brand), lead in sorted(comparison.verdict.exceptions.items(), key=lambda item: -item[1].share):
        where = case(comparison, scenario, brand, say)
        wins.setdefault(lead.winner, []).append(say("verdict.by", scenario=where, share=f"{lead.share:.0%}"))
    if wins:
        cases = say("join.rivals").join(say("verdict.wins", name=n, cases=_some(c, say)) for n, c in wins.items())
        yield say("verdict.beaten", best=comparison.verdict.best, cases=cases)


def _faults(comparison: Comparison, say: Words) -> Iterator[str]:
    best = comparison.verdict.best
    faults = [one for one in comparison.verdict.faults if one.drift is None]
    if not faults:
        return
    if silent := [one.scenario for one in faults if not one.alarmed]:
        yield say("verdict.silent", best=best, where=say.listed(silent))
    else:
        yield say("verdict.alarms", best=best)
    lost = sorted((one for one in faults if one.out_of_band), key=lambda one: -one.out_of_band)
    cases = [say("verdict.time_in", share=percent(one.out_of_band), scenario=one.scenario) for one in lost]
    key = "verdict.lost" if len(lost) == len(faults) else "verdict.held_but"
    yield say(key, cases=_some(cases, say)) if lost else say("verdict.held")


def _drift(comparison: Comparison, say: Words) -> Iterator[str]:
    drifts = [one for one in comparison.verdict.faults if one.drift is not None]
    for one in drifts:
        alarm = say("verdict.alarm" if one.alarmed else "verdict.no_alarm")
        band = _band(one.out_of_band, say)
        yield say("verdict.drift", best=comparison.verdict.best, size=short(one.drift or 0.0), alarm=alarm, band=band)
    if unseen := [one for one in drifts if not one.alarmed]:
        shared = comparison.verdict.leads and all(one.least_out_of_band for one in unseen)
        yield say("verdict.drift_shared" if shared else "verdict.drift_unseen")


def _band(out_of_band: float, say: Words) -> str:
    return say("verdict.outside", share=percent(out_of_band)) if out_of_band else say("verdict.inside")


def _robustness(comparison: Comparison, say: Words) -> Iterator[str]:
    best, robustness = comparison.verdict.best, comparison.robustness
    if best in robustness.margins:
        box = {"gains": span(robustness.box.gain, say), "delays": span(robustness.box.delay, say)}
        ms = robustness.box_ms[best]
        if not comparison.verdict.is_stable:
            key = "verdict.unstable"
        elif math.isfinite(ms):
            key = "verdict.stable" if ms <= FRAGILE_MS else "verdict.fragile"
        else:
            key = "verdict.unstable_somewhere"
        yield say(key, best=best, ms=short(ms), **box)
    if sweep := robustness.sweeps.get(best):
        key = "verdict.swept_out" if sweep.left_band else "verdict.swept_in"
        yield say(key, runs=sweep.runs, left=sweep.left_band, peak=number(sweep.largest.peak))


def span(ends: tuple[float, float], say: Words) -> str:
    low, high = map(short, ends)
    return low if low == high else say("join.to", low=low, high=high)
