"""The API reference is made from docstrings, so they must be complete and their examples must run."""

import doctest
import inspect
import re
import shutil
from dataclasses import fields
from pathlib import Path

import pytest

import drumloop
from drumloop.identification.preparing import Preparation
from drumloop.logs.options import ReadOptions
from drumloop.models.predictor import Predictor
from drumloop.monitor.tasks import Monitor
from drumloop.training.gates import GateOptions
from drumloop.training.trainer import TrainingOptions
from drumloop.whatif.day import LogColumns

PAGE = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
PUBLIC = {name: getattr(drumloop, name) for name in drumloop.__all__}
MONITORS = [name for name, one in PUBLIC.items() if isinstance(one, Monitor)]
FUNCTIONS = {name: one for name, one in PUBLIC.items() if inspect.isfunction(one) or one is drumloop.Stepper}
FUNCTIONS |= {name: getattr(drumloop.forecast, name) for name in ("fit", "predict", "evaluate")}
METHODS = {"step": drumloop.Stepper.step, "to_torch": Predictor.to_torch}
NEED_A_LINE = ("record", "shadow")
IN_TURN = ("fit", "predict", "evaluate")  # the later ones use the first one's model
EXAMPLES = [(name,) for name in FUNCTIONS if name not in (*NEED_A_LINE, *IN_TURN)] + [IN_TURN]


def documented(thing):
    """The names that open a line under `Args:` or `Attributes:`."""
    return set(re.findall(r"^    \**(\w+): ", inspect.getdoc(thing), re.M))


def parameters(function):
    return set(inspect.signature(function).parameters) - {"self"}


def test_the_reference_has_every_public_name():
    assert set(re.findall(r"^::: drumloop\.(\w+)$", PAGE, re.M)) == PUBLIC.keys() - MONITORS
    assert all(f"`drumloop.{name}`" in PAGE for name in MONITORS)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_docstring_describes_each_parameter(name):
    assert documented(FUNCTIONS[name]) == parameters(FUNCTIONS[name])


@pytest.mark.parametrize("name", ["to_torch", "step"])
def test_a_method_names_each_parameter(name):
    assert parameters(METHODS[name]) <= set(re.findall(r"\w+", inspect.getdoc(METHODS[name])))


@pytest.mark.parametrize("group", [ReadOptions, LogColumns, Preparation, TrainingOptions, GateOptions])
def test_a_group_describes_each_option(group):
    assert documented(group) == {one.name for one in fields(group)}


@pytest.fixture(scope="module")
def files(tmp_path_factory, drum_log, trained):
    """What the examples take for granted."""
    from drumloop.live.versions import Store, Trial
    from drumloop.models.predictor_file import save_predictor

    folder = tmp_path_factory.mktemp("examples")
    (folder / "logs").mkdir()
    drum_log.write_csv(folder / "export.csv")
    drum_log.write_csv(folder / "logs" / "2027-01-15.csv")
    save_predictor(trained.predictor, folder / "predictor.npz")
    store = Store(folder / "models")
    for against in (None, 1):  # so that there is a version to roll back to
        store.note_trial(store.add(trained.predictor, "trained"), Trial(against=against, won=True, account=""))
        store.promote()
    return folder


@pytest.mark.parametrize("names", EXAMPLES, ids="-".join)
def test_an_example_runs(names, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "here"))
    texts = [inspect.getdoc(FUNCTIONS[name]) for name in names]
    assert all(">>>" in text for text in texts)
    example = doctest.DocTestParser().get_doctest("\n\n".join(texts), {"drumloop": drumloop}, names[0], None, None)
    assert doctest.DocTestRunner(verbose=False).run(example).failed == 0
