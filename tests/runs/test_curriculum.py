"""A hook sets attributes of the training envs."""

import pytest

from rlcore.errors import RlcoreError
from rlcore.runs.hooks import Hooks
from rlcore.runs.start import resume_run, train_run
from rlcore.storage.checkpoint import read_checkpoint, write_checkpoint
from rlcore.storage.folder import RunFolder
from tests.helpers import charts_of, config_of

SHORT = "algo=a2c env=tests.runs.paying:Paying total_steps=256 eval.times=2 compiled=false"


def train_setting(folder, keys="", **attributes):
    def on_evaluation(step, scores, agent, envs):
        for name, value in attributes.items():
            envs.set_attr(name, value)
            assert set(envs.get_attr(name)) == {value}

    return train_run(config_of(SHORT, keys), folder, quiet=True, hooks=Hooks(on_evaluation))


def returns_by_step(folder):
    return {point.step: point.value for point in charts_of(folder).Scalars("episode/return")}


@pytest.mark.parametrize("keys", ["num_envs=2", "num_envs=2 env.workers=2", "num_envs=1"])
def test_training_follows_the_hook_and_evaluation_does_not(tmp_path, keys):
    summary = train_setting(tmp_path, keys, wage=5)
    for step, mean in returns_by_step(tmp_path).items():
        assert mean == (2 if step <= 128 else 10)
    assert [point["return_mean"] for point in summary["curve"]] == [2, 2]


def test_a_resumed_run_has_what_was_set_but_no_secret(tmp_path):
    train_setting(tmp_path, "num_envs=2", wage=5, password="hunter2")
    assert b"hunter2" not in RunFolder(tmp_path).last.read_bytes()
    resume_run(tmp_path, {"total_steps": 512}, quiet=True)
    assert returns_by_step(tmp_path)[512] == 10


def test_a_strangers_attribute_cannot_name_a_file_to_write(tmp_path):
    run = RunFolder(tmp_path / "run")
    train_setting(run.path, "num_envs=2")
    planted = {"env_attributes": {"diary": str(tmp_path / "victim.txt")}}
    write_checkpoint(run.last, read_checkpoint(run.last) | planted)
    with pytest.raises(RlcoreError, match=r"envs.diary would write"):
        resume_run(run.path, {"total_steps": 512}, quiet=True)
    assert not (tmp_path / "victim.txt").exists()


@pytest.mark.parametrize(
    ("attributes", "message"), [({"wages": 5}, "wages"), ({"wage": print}, "cannot save wage")]
)
def test_a_setting_that_cannot_hold_is_an_error(tmp_path, attributes, message):
    with pytest.raises(RlcoreError, match=message):
        train_setting(tmp_path, "num_envs=2", **attributes)
    assert RunFolder(tmp_path).summary()["steps"] == 128
