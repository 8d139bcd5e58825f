import casadi
import numpy as np
import pytest

import drumloop
from drumloop.control.build import load_controller
from drumloop.control.mpc.problem import Problem
from drumloop.control.mpc.solvers import Ipopt
from drumloop.models.path import ProcessPath
from drumloop.models.status import SOLVER_FAILED
from drumloop.runs.commissioning import build_controllers
from drumloop.simulation.conditions import Conditions
from drumloop.simulation.loop import run
from drumloop.simulation.scenario import default_scenarios


def disturbed(noisy, settings, setpoint=20.5, **offsets):
    """A stepper that has just planned, part-way through an upset."""
    stepper, valve = drumloop.Stepper({"kind": "elman-mpc", **settings}), 50.0
    for k in range(41):
        valve = stepper.step(
            setpoint if k > 35 else 19.5, noisy(**(offsets if k > 20 else {})) | {"valve": valve}
        ).valve
    return stepper.controller.regulator


def test_sensitivities_match_finite_differences(noisy):
    regulator = disturbed(noisy, {}, setpoint=23.5, inlet_flow=-700.0)  # far enough for the network to fade
    mpc, observer = regulator.law, regulator.observer
    mpc.evaluate(observer, mpc.plan)
    mpc.sensitivity.differentiate(observer.model)
    for move in (0, 3, len(mpc.plan) - 1):
        errors = []
        for nudge in (1e-4, -1e-4):
            mpc.evaluate(observer, mpc.plan + nudge * (np.arange(len(mpc.plan)) == move))
            errors.append(mpc.errors[1:].copy())
        assert mpc.sensitivity.outlet[1:, move] == pytest.approx((errors[0] - errors[1]) / 2e-4, abs=1e-7)


@pytest.mark.parametrize(
    ("settings", "setpoint"),
    [({}, 19.6), ({}, 22.0), ({"rate": 0.2}, 20.5), ({"high": 55.0}, 20.5), ({"soft_band": 0.3}, 20.2)],
)
def test_ipopt_finds_no_better_plan(noisy, settings, setpoint):
    regulator = disturbed(noisy, settings, setpoint, inlet_flow=-300.0)
    mpc = regulator.law
    ours, first = mpc.state[0].cost, mpc.plan[0]
    mpc.plan[:] = mpc.state[0].valve
    mpc.evaluate(regulator.observer, mpc.plan)
    theirs, _ = Ipopt(mpc, regulator.observer)()
    assert ours == pytest.approx(mpc.state[0].cost, rel=1e-4) and first == pytest.approx(theirs, abs=0.05)


def test_ipopt_can_run_the_loop():
    scenario = {"duration": 30.0, "events": [{"kind": "step", "signal": "setpoint", "at": 10.0, "size": 0.5}]}
    fast, exact = (
        drumloop.simulate(scenario, {"kind": "elman-mpc", "solver": one}) for one in ("gauss-newton", "ipopt")
    )
    assert fast["valve"] == pytest.approx(exact["valve"], abs=0.05)


def test_the_statements_slopes_are_casadis_own_derivatives(noisy):
    regulator = disturbed(noisy, {}, setpoint=23.5, inlet_flow=-700.0)
    problem = Problem(regulator.law, regulator.observer.model)
    both = [problem.outcome(with_slopes=True).slopes, casadi.jacobian(problem.outcome().errors, problem.plan)]
    function = casadi.Function("slopes", [problem.plan, *problem.parameters.symbols], both)
    stated, derived = function(regulator.law.plan, *problem.parameters.arrays)
    assert stated.full() == pytest.approx(derived.full(), abs=1e-10) and stated.full().max() > 0.01


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "linear-mpc"},
        {"kind": "elman-mpc"},
        {"kind": "elman-mpc", "soft_band": 0.15, "rate": 0.4, "high": 60.0},
    ],
)
def test_casadi_and_its_accelerator_make_the_same_moves_in_every_scenario(drum, settings):
    both = [load_controller(settings | {"solver": solver}) for solver in ("gauss-newton", "casadi")]
    compiled, stated = build_controllers(drum, both)
    for scenario in default_scenarios():
        conditions = Conditions(drum, scenario.fitted_to(drum), 0)
        ours, theirs = run(conditions, compiled).trace, run(conditions, stated).trace
        assert np.abs(ours.valve - theirs.valve).max() < 1e-3, scenario.name
        assert (ours.status == theirs.status).all(), scenario.name


@pytest.mark.parametrize("kind", ["linear-mpc", "elman-mpc"])
def test_an_unmeasured_load_leaves_no_offset(textbook_plant, kind):
    scenario = {"duration": 1500.0, "events": [{"kind": "step", "signal": "load", "at": 50.0, "size": 1.0}]}
    run = drumloop.simulate(scenario, kind, textbook_plant)
    assert abs(run["outlet_moist_true"][-1] - 18) < 0.01


def test_limits_on_valve_and_rate_hold():
    valve = drumloop.simulate("flow-swings", {"kind": "elman-mpc", "rate": 0.3, "low": 45.0, "high": 56.0})["valve"]
    assert (valve.min(), valve.max(), np.abs(np.diff(valve)).max()) == pytest.approx((45, 56, 1.5), abs=1e-5)


def test_a_start_outside_the_band_gives_a_bounded_move_a_status_and_recovery(textbook_plant):
    stepper = drumloop.Stepper({"kind": "elman-mpc", "soft_band": 0.5, "rate": 1.0}, textbook_plant)
    valves, statuses = [50.0], []
    for _ in range(150):
        outlet = 20 + ProcessPath(0.1, 60, 30).response(np.append(valves[1:], 0) - 50, 5.0)[-1]
        move = stepper.step(18.0, {"outlet_moist": outlet, "valve": valves[-1]})
        valves.append(move.valve)
        statuses.append(move.status)
    assert np.abs(np.diff(valves)).max() <= 5 + 1e-6 and min(valves) >= 0
    assert (statuses[0], statuses[-1]) == ("outside-band", "ok") and outlet == pytest.approx(18, abs=0.01)


@pytest.mark.parametrize("solver", ["gauss-newton", "casadi"])
def test_a_failed_solve_follows_the_last_plan_and_recovers(noisy, solver):
    stepper = drumloop.Stepper({"kind": "elman-mpc", "solver": solver})
    for _ in range(21):
        stepper.step(19.5, noisy())
    mpc = stepper.controller.regulator.law
    planned, penalties = mpc.plan[1], mpc.move_penalties.copy()
    mpc.move_penalties[:] = np.nan
    assert [stepper.step(19.5, noisy()) for _ in range(5)][-1][:2] == (planned, "solver-failed")
    mpc.move_penalties[:] = penalties
    assert [stepper.step(19.5, noisy()) for _ in range(5)][-1].status == "ok"


def test_the_network_pays_in_flow_swings(mean_scores):
    assert mean_scores("flow-swings", "elman-mpc")["std"] < mean_scores("flow-swings", "linear-mpc")["std"] / 1.1


@pytest.mark.parametrize("kind", ["linear-mpc", "elman-mpc"])
def test_a_programme_that_daqp_cannot_solve_is_reported(noisy, kind):
    stepper = drumloop.Stepper(kind)
    for _ in range(21):
        stepper.step(19.5, noisy())
    mpc = stepper.controller.regulator.law
    planned = mpc.plan.copy()
    mpc.state["valve"] = -50.0  # from there, no move within the rate reaches the valve's range
    assert stepper.controller.finish()[1] == SOLVER_FAILED and (mpc.plan[1:] == planned[1:]).all()
