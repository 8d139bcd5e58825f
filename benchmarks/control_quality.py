"""The default controllers on the two drums, over 20 seeds: the tables in docs/controllers.md."""

import drumloop
from drumloop.control.build import load_controller
from drumloop.live.advice import Adviser
from drumloop.models.status import FIRST_ALARM, Status
from drumloop.runs.commissioning import build_controllers
from drumloop.simulation.plant import load_plant

STEPS = ("setpoint-step", "flow-step", "load-step", "brand-switch")
FAULTS = ("probe-frozen", "probe-spikes", "probe-dropout", "probe-drift", "inlet-probe-failure")
TRIMMED = ("pid-ff", "elman-ff", "linear-mpc", "elman-mpc")
HOURS = {"based_on": "production-hour", "duration": 100 * 3600.0}
DITHER = {"kind": "swings", "signal": "dither", "every": 30.0, "size": 3.0, "binary": True}
ALARMS = {status.text for status in Status if status >= FIRST_ALARM}


def samples_in_alarm(step, run) -> int:
    """Of a simulated run that is fed to `step` as a line would feed it, so that the valve's reading is judged too."""
    applied, count = run["valve"][0], 0
    for row in run.to_frame().iter_rows(named=True):
        count += step(row["setpoint"], row | {"valve": applied}).status in ALARMS
        applied = row["valve"]
    return count


def row(label: str, values, digits: int) -> None:
    print(f"| {label} | {' | '.join(f'{value:.{digits}f}' for value in values)} |")


def heading(names) -> None:
    print(f"\n| | {' | '.join(f'`{name}`' for name in names)} |\n|{'---|' * (len(names) + 1)}")


def off_spec(outcome, name: str) -> float:
    quality = outcome.quality(name)
    return 100 * quality.off_spec_mass / quality.mass


def ratio_drum() -> None:
    comparison = drumloop.compare(["production-hour", "flow-swings", "batches"], "ratio-drum")
    (hour, swings, batches), names = comparison.outcomes, list(comparison.controllers)
    heading(names)
    row("`production-hour` std", (hour.seeds(name, "std").mean() for name in names), 3)
    row("`production-hour` travel", (hour.seeds(name, "travel").mean() for name in names), 0)
    row("`flow-swings` std", (swings.seeds(name, "std").mean() for name in names), 3)
    row("`batches` off-spec leaf, %", (off_spec(batches, name) for name in names), 1)
    plain = [{"based_on": name, "name": name, "head_trim": False} if name in TRIMMED else name for name in names]
    [batches] = drumloop.compare("batches", "ratio-drum", plain).outcomes
    row("The same without the head trim", (off_spec(batches, name) for name in names), 1)


def drum() -> None:
    comparison = drumloop.compare(["production-hour", "flow-swings", *STEPS, *FAULTS])
    outcomes, names = {one.scenario.name: one for one in comparison.outcomes}, list(comparison.controllers)

    def means(scenario: str, score: str, digits: int) -> None:
        row(f"`{scenario}` {score}", (outcomes[scenario].seeds(name, score).mean() for name in names), digits)

    heading(names)
    row("Ms on the plant file", comparison.ms.values(), 2)
    means("production-hour", "std", 3)
    means("production-hour", "travel", 0)
    means("flow-swings", "std", 3)
    for scenario in STEPS:
        means(scenario, "iae", 1)
    for scenario in FAULTS:
        row(f"`{scenario}` worst error", (outcomes[scenario].seeds(name, "peak").max() for name in names), 2)
    for resolution in (0.01, 0.1):
        plant = {"based_on": "drum", "outlet": {"resolution": resolution}}
        healthy = drumloop.compare("production-hour", plant, seeds=100).results
        row(f"Alarms in 100 healthy hours, resolution {resolution}", (100 * one["alarms"] for one in healthy), 0)
    dithered = (drumloop.simulate(HOURS | {"events": [DITHER]}, name) for name in names)
    steps = (drumloop.Stepper(name).step for name in names)
    row("The same through `Stepper`, under a dither", map(samples_in_alarm, steps, dithered), 0)
    under_pid = drumloop.simulate(HOURS, "pid")
    advisers = map(Adviser, build_controllers(load_plant("drum"), [load_controller(name) for name in names]))
    row("The same in `shadow`, beside a PID", (samples_in_alarm(one.advise, under_pid) for one in advisers), 0)


if __name__ == "__main__":
    ratio_drum()
    drum()
