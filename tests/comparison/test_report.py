import csv
import re
from html.parser import HTMLParser
from string import Formatter

import numpy as np
import pytest

import drumloop
from drumloop.comparison.limits import Limit
from drumloop.comparison.text import limit_value, sentences
from drumloop.config.files import bundled_names
from drumloop.pages.words import catalogue, percent
from drumloop.runs.commissioning import commissioned
from drumloop.simulation.plant import load_plant
from drumloop.simulation.scenario import load_scenario

SLUGGISH = {"kind": "pid", "name": "today", "kp": 1.0, "ti": 60.0}
QUICK = ("production-hour", "--seeds", 3, "--controller", "pid", "--controller", "pid-ff")


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += "" if self.lasttag in ("style", "pre") else data.replace("\xa0", " ")


def compared(*controllers, scenarios="production-hour", seeds=4, **options):
    return drumloop.compare(scenarios, controllers=controllers, seeds=seeds, runs=0, **options)


def test_the_verdict_names_the_winner_where_it_loses_and_what_drift_costs():
    scenarios = ["production-hour", "load-step", "probe-drift", "probe-frozen"]
    result = compared("pid", {"kind": "linear-mpc", "ms": 1.3}, scenarios=scenarios)
    headline, error, beaten, faults, drift, _ = sentences(result)
    iae = {(row["scenario"], row["controller"]): row["iae"] for row in result.results}
    assert headline == "Use linear-mpc."
    assert f"{1 - iae['production-hour', 'linear-mpc'] / iae['production-hour', 'pid']:.0%} " in error
    assert f"pid in load-step (by {1 - iae['load-step', 'pid'] / iae['load-step', 'linear-mpc']:.0%})" in beaten
    assert "raises an alarm" in faults
    assert f"raises no alarm and is outside the band {result.results[5]['out_of_band']:.0%}" in drift


def test_equals_are_not_ranked():
    result = compared("pid", {"based_on": "pid", "name": "twin"})
    assert sentences(result)[0] == "Use pid."
    assert "pid is too close to call against twin." in sentences(result)[2]


def signed_off(folder):
    return Page(folder).text.partition("Sign-off")[2].partition("Candidate")[2].split()[0].rstrip(":")


def test_the_verdict_and_the_sign_off_name_the_simplest_of_equals(tmp_path):
    plant = {"kind": "fopdt", "gain": 0.1, "time_constant": 60.0, "delay": 30.0}  # nothing to feed forward
    gains = {"kp": 8.0, "ti": 60.0}
    result = compared({"kind": "pid-ff", **gains, "kp": 8.1}, {"kind": "pid", **gains}, plant=plant, out=tmp_path)
    assert result.results[0]["iae"] < result.results[1]["iae"]
    assert sentences(result)[0] == "Use pid." and signed_off(tmp_path) == result.recommended == "pid"


def test_an_old_controller_that_is_to_stay_is_the_one_signed_off(tmp_path):
    result = compared(SLUGGISH | {"name": "new"}, old="pid", out=tmp_path)
    assert sentences(result)[0].startswith("Keep pid") and signed_off(tmp_path) == result.recommended == "pid"
    assert "After:" not in Page(tmp_path).text


def test_each_brand_gets_the_figures_of_a_run_on_that_brand(tmp_path):
    result = compared("pid", scenarios=["load-step", "production-hour"], seeds=2, out=tmp_path)
    on_b = compared("pid", scenarios={"based_on": "production-hour", "name": "production-hour", "brand": "B"}, seeds=2)
    assert [row["brand"] for row in result.results] == ["A", "A"]
    assert result.brands["A"] == result.results[1:] and result.brands["B"] == on_b.results
    assert list(result.to_dict()["brands"]) == ["A", "B", "C"] and not on_b.brands["A"]
    assert [row["brand"] for row in csv.DictReader((tmp_path / "brands.csv").read_text().splitlines())] == list("ABC")


def test_a_limit_that_only_the_first_brand_meets_fails():
    bound = 1.01 * compared("pid").results[0]["iae"]
    result = compared("pid", limits={"iae": bound})
    [finding] = result.findings
    assert (result.passed, finding.brand, finding.value) == (False, "B", result.brands["B"][0]["iae"])
    assert "production-hour on brand B" in sentences(result)[1]


def test_a_controller_that_is_worse_than_the_old_one_on_one_brand_is_not_recommended():
    old = {"kind": "pid", "name": "today", "kp": 1.5, "ti": 40.0}
    result = compared({"kind": "pid", "brands": {"C": {"kp": 0.1, "ti": 200.0}}}, old=old, seeds=20)
    assert result.verdict.lead_over("today").is_clear
    assert (result.recommended, result.verdict.worse_than_old) == ("today", ("C",))


def test_an_elman_controller_without_a_network_gives_way_to_its_linear_double():
    linear = commissioned(load_plant("drum"), with_network=False)
    slower = {"kind": "pid-ff", "smoothing": 20.0}
    result = compared(slower, "elman-ff", predictor=linear)
    assert result.results[1]["iae"] < result.results[0]["iae"]
    assert sentences(result)[0] == "Use pid-ff." and result.to_dict()["without_network"] == ["elman-ff"]
    assert "it amounts to pid-ff" in " ".join(sentences(compared("pid", "elman-ff", predictor=linear)))


def test_the_report_opens_with_each_brands_kilograms_and_no_jargon(tmp_path):
    result = compared("pid-ff", scenarios=["production-hour", "batch"], seeds=2, old=SLUGGISH, out=tmp_path)
    opening = Page(tmp_path).text.partition("Why")[0]
    assert "Before: today" in opening and "After: pid-ff" in opening
    assert not re.search(r"IAE|\bMs\b|seed", opening)
    for rows in result.brand_quality.values():
        old, new = rows[2:]
        assert f"{old['off_spec_mass']:.0f} → {new['off_spec_mass']:.0f}" in opening
        assert f"{old['cpk']:.2f} → {new['cpk']:.2f}" in opening


def test_a_leads_interval_agrees_with_a_bootstrap():
    result = compared("pid", "pid-ff", seeds=40)
    ours, theirs = (result.outcomes[0].seeds(name, "iae") for name in ("pid-ff", "pid"))
    picks = np.random.default_rng(0).integers(40, size=(4000, 40))
    low, high = np.quantile(ours[picks].mean(axis=1) / theirs[picks].mean(axis=1), [0.025, 0.975])
    assert result.verdict.lead_over("pid").interval == pytest.approx((high - low) / 2, rel=0.12)


@pytest.mark.parametrize(
    ("limit", "status", "best"),
    [
        ("std=0.15", 0, "pid-ff"),
        ("std<=0.01", 1, "pid-ff"),
        ("Production-Hour:Out-Of-Band=1%", 0, "pid-ff"),
        ("ppk>=1", 0, "pid-ff"),
        ("ppk=50", 1, "pid-ff"),
        ("ms=1.2", 1, "pid-ff"),
    ],
)
def test_limits_set_the_exit_status_and_the_stamp(cli, tmp_path, limit, status, best):
    done = cli("compare", *QUICK, "--limit", limit, "--out", tmp_path, "--json")
    assert (done.status, done.json["passed"], done.json["best"]) == (status, not status, best)
    assert f"{'FAIL' if status else 'PASS'} {done.json['verdict'][0]}" in Page(tmp_path).text


def test_a_controller_that_meets_the_limits_comes_before_a_more_accurate_one():
    assert compared("pid-ff", SLUGGISH, limits={"travel": 200}).verdict.best == "today"


def test_a_scenarios_own_limit_overrides_the_common_one():
    options = {"scenarios": ["production-hour", "setpoint-step"], "seeds": 1}
    assert not compared("pid-ff", limits={"peak": 0.5}, **options).passed
    assert compared("pid-ff", limits={"setpoint-step:peak": 1.2, "peak": 0.5}, **options).passed


def test_a_python_controller_has_no_ms_and_so_fails_a_limit_on_it(tmp_path):
    assert not compared("simple-pid", seeds=1, limits={"ms": 4}, out=tmp_path).passed


def test_old_against_new(tmp_path):
    result = compared("pid-ff", old=SLUGGISH, out=tmp_path)
    old, new = (row["iae"] for row in result.results)
    assert sentences(result)[0] == "Use pid-ff."
    assert f"{new / old - 1:+.0%}" in Page(tmp_path).text.partition("today → pid-ff")[2]
    assert sentences(compared(SLUGGISH, old="pid-ff"))[0] == "Keep pid-ff: today is no clear improvement."
    assert sentences(compared("pid-ff", old=SLUGGISH, limits={"travel": 200}))[0].startswith("Keep today: it meets")
    assert list(compared("pid", old=SLUGGISH | {"name": "pid"}).controllers) == ["pid-old", "pid"]


def test_an_unstable_controller_is_called_that(tmp_path):
    result = compared({"kind": "pid", "kp": 40.0, "ti": 60.0}, plant="fopdt", seeds=1, out=tmp_path)
    assert sentences(result)[0] == "Do not use pid: it is unstable."
    assert result.robustness.rows[0]["ms"] == np.inf


def test_a_controller_that_is_unstable_on_a_brand_that_did_not_run_is_never_passed_or_chosen():
    wild = {"based_on": "pid-ff", "name": "wild", "brands": {"C": {"kp": 30.0, "ti": 20.0}}}
    assert not compared(wild, seeds=1, limits={"std": 1}).passed
    assert compared(wild, "pid", seeds=1).verdict.best == "pid"


@pytest.mark.parametrize(("kp", "said"), [(10.0, "is stable"), (17.0, "BARELY STABLE"), (23.0, "goes UNSTABLE")])
def test_the_verdict_says_how_near_a_mismatch_brings_the_loop_to_instability(kp, said):
    # With ti = 60 the loop is an integrator and a delay, so at the worst corner it is unstable from a kp of about 19.
    assert said in sentences(compared({"kind": "pid", "kp": kp, "ti": 60.0, "period": 1.0}, plant="fopdt", seeds=1))[-1]


def test_no_control_at_all_can_stand_as_a_baseline(tmp_path):
    assert compared("pid", {"kind": "pid", "name": "off", "kp": 0.0, "ti": 0.0}, out=tmp_path).verdict.best == "pid"


@pytest.mark.parametrize(
    ("option", "mend"),
    [
        ("--limit stdd=1", "'std'"),
        ("--limit std", "NAME=VALUE"),
        ("--limit std=0,1", "point for decimals"),
        ("--limit std>=1", "other way"),
        ("--limit out_of_band=5", "5%"),
        ("--limit batch:std=1", "not among the scenarios"),
        ("--limit std=1 --limit STD=2", "twice"),
        ("--limit off_spec_mass=1 --plant fopdt", "inlet_flow"),
        ("--batch haed=60", "'head'"),
        ("--batch head=-1", "from 0 up"),
        ("--lang de", "en or zh"),
        ("--runs -1", "--runs"),
    ],
)
def test_bad_options_name_their_mend_and_write_nothing(cli, tmp_path, option, mend):
    done = cli("compare", *QUICK, *option.split(), "--out", tmp_path / "report")
    assert (done.status, (tmp_path / "report").exists()) == (2, False)
    assert mend in done.err


def test_the_chinese_report_has_no_english_beyond_names(tmp_path):
    scenarios = ["production-hour", "manual-to-auto", "flow-break", "probe-frozen", "probe-drift"]
    limits = {"ms": 2, "flow-break:off_spec_mass": 0}
    drumloop.compare(scenarios, "drum", ["pid-ff", "smith"], None, 2, tmp_path, limits=limits, old="pid", lang="zh")
    text = Page(tmp_path).text
    assert all(word in text for word in ("验收限值", "新旧对比", "批次质量", "签核", "无料"))
    assert not re.findall(r"\b(?:the|of|and|in|is|band|time|valve|outlet|seeds?)\b", text, re.IGNORECASE)


def test_every_wording_has_both_languages_with_the_same_fields():
    words = dict(catalogue())
    phrases = words.pop("phrases")
    for entry in (entry for section in words.values() for entry in section.values()):
        en, zh = ({field for _, field, _, _ in Formatter().parse(entry[lang]) if field} for lang in ("en", "zh"))
        assert en == zh, entry
    assert {load_scenario(name).description for name in bundled_names("scenarios")} <= set(phrases)


def test_names_from_files_stay_text(tmp_path):
    name = '=1+1 <script>{x}</script> "$a_b$'
    plant = {"based_on": "fopdt", "name": name, "outlet": {"label": name}}
    scenario = {"based_on": "load-step", "name": name, "description": name}
    mine = {"based_on": "pid", "name": name}
    compared(mine, scenarios=scenario, plant=plant, seeds=1, old="smith", limits={"iae": 1}, out=tmp_path)
    page = Page(tmp_path)
    assert "script" not in page.tags
    assert f"Controller comparison: {name}" in page.text
    for file in ("scores.csv", "quality.csv"):
        assert list(csv.reader((tmp_path / file).read_text().splitlines()))[2][:2] == [f"'{name}"] * 2


def test_the_shortest_plant_with_a_negative_gain_gets_a_whole_offline_report(tmp_path):
    plant = {"kind": "fopdt", "gain": -250.0, "time_constant": 0.4, "delay": 0.9}
    result = drumloop.compare(plant=plant, controllers=["pid", "linear-mpc"], seeds=2, out=tmp_path)
    page = Page(tmp_path)
    assert page.tags.count("svg") == len(result.outcomes) + 1
    assert all(word in page.text for word in ("flow-break", "Approved by", result.fingerprint, "simulated"))
    assert not re.search(r"\bnan\b|\de[+-]\d", page.text)
    assert not re.search(r'(src|href)="(?!#|data:)', (tmp_path / "report.html").read_text(encoding="utf-8"))


def test_the_fingerprint_follows_the_settings():
    first, again = (compared("pid", seeds=1).fingerprint for _ in range(2))
    assert first == again != compared("pid", seeds=1, limits={"std": 1}).fingerprint


def test_rounding_never_hides_a_miss():
    assert [percent(share) for share in (0, 1e-5, 0.019, 0.99999, 1)] == ["0%", "<0.1%", "1.9%", ">99.9%", "100%"]
    assert limit_value(Limit("std", None, 0.1), 0.10004) == "0.10004"


@pytest.mark.parametrize("period", [5.0, 30.0])
def test_a_tuning_is_signed_off_under_its_own_limit_on_ms_and_no_lower_one(period):
    tuned = drumloop.tune("fopdt", {"kind": "pid", "period": period}, ms=1.6).settings
    verdicts = [drumloop.compare("load-step", "fopdt", tuned, seeds=1, limits={"ms": ms}).passed for ms in (1.6, 1.55)]
    assert verdicts == [True, False]
