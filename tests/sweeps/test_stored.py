"""Sweeps and searches that earlier releases began."""

import csv
import shutil
from pathlib import Path

import pytest
import yaml

from rlcore.app.evaluate import evaluate
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.storage.folder import RunFolder
from rlcore.sweeps.folder import SweepFolder

TESTS = Path(__file__).parent.parent


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Copies a sample to the folder that its command names."""
    monkeypatch.chdir(tmp_path)
    return lambda sample: SweepFolder(Path(shutil.copytree(TESTS / sample, Path(sample).name)))


def typed_for(folder):
    return folder.read().command[1:]


def report(folder):
    return list(csv.DictReader((folder.path / "report.csv").read_text("utf-8").splitlines()))


def test_a_sweep_of_the_first_release_grows_with_the_defaults_that_it_had(stored, directly):
    folder = stored("runs/format_1/sweep")
    typed = typed_for(folder)
    assert train([*typed, "total_steps=256,1008", "compiled=false"]) == 0
    assert [row["seeds"] for row in report(folder)] == ["1"] * 8
    old, new = (RunFolder(folder.path / f"algo-dqn{e}").config() for e in ("", "_total_steps-1008"))
    assert new == old | {"total_steps": 1008, "compiled": False}
    assert new["eval"]["greedy"] is True
    with pytest.raises(RlcoreError, match="another sweep"):
        train([word for word in typed if word != "num_envs=2"])


@pytest.mark.parametrize("version", [2, 3, 4, 5, 6, 7])
def test_a_sweep_goes_on_though_a_default_has_changed(stored, version):
    folder = stored(f"runs/format_{version}/sweep")
    manifest = yaml.safe_load(folder.manifest.read_bytes())
    for job in manifest["jobs"]:
        job["config"]["checkpoint_seconds"] = job["config"]["eval"]["max_episode_steps"] = 77
    folder.manifest.write_text(yaml.safe_dump(manifest))
    assert train(typed_for(folder)) == 0
    assert [row["seeds"] for row in report(folder)] == ["1"] * 4


def test_the_command_to_carry_on_spells_a_preset_as_it_is_spelt_now(stored):
    folder = stored("runs/format_2/sweep")
    text = folder.manifest.read_text().replace("preset=none", "preset=q_learning_cliff_walking")
    folder.manifest.write_text(text)
    with pytest.raises(RlcoreError, match=r"To carry it on: .* preset=cliff_walking/q_learning "):
        train([f"resume={folder.path}"])


def test_an_interrupted_search_with_no_study_file_is_reported_and_carried_on(stored):
    pytest.importorskip("optuna")
    folder = stored("sweeps/format_2/search")
    assert evaluate([f"run={folder.path}"]) == 0
    before = report(folder)
    assert [row["status"] for row in before] == ["finished", "finished", "interrupted"]

    assert train([*typed_for(folder), "on_evaluation=null"]) == 0
    after = {row["job"]: row for row in report(folder)}
    assert [row["status"] for row in after.values()] == ["finished"] * 5
    assert all(after[row["job"]]["algo.lr"] == row["algo.lr"] for row in before)
    assert "Resuming from step" in (folder.path / "trial-2" / "train.log").read_text()
    assert all(f'"trial-{number}"' in folder.study_file.read_text() for number in range(4))


@pytest.mark.parametrize("version", [4, 5, 6, 7, 8])
def test_a_stored_study_goes_further(stored, version):
    pytest.importorskip("optuna")
    folder = stored(f"sweeps/format_{version}/search")
    assert evaluate([f"run={folder.path}"]) == 0
    before = {row["job"]: row["algo.lr"] for row in report(folder)}
    typed = [word.replace("n_trials=2", "n_trials=3") for word in typed_for(folder)]
    assert train([*typed, "compiled=false"]) == 0
    after = {row["job"]: row["algo.lr"] for row in report(folder)}
    assert len(before) == 2 and len(set(after.values())) == 3 and before.items() < after.items()
