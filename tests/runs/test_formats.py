"""Runs stored in each released format. They are never made again: new code must open them."""

import json
import shutil
from pathlib import Path

import pytest

from rlcore.app.evaluate import evaluate
from rlcore.runs.loading import open_run
from rlcore.runs.start import resume_run
from rlcore.storage.checkpoint import FORMAT
from rlcore.storage.folder import RunFolder
from tests.helpers import charts_of

HERE = Path(__file__).parent
# What each agent's value was, when it was stored, at the start of an episode with seed 0.
VALUES = {
    file.parent / name: value
    for file in sorted(HERE.glob("format_*/values.json"))
    for name, value in json.loads(file.read_bytes()).items()
}


def start_value(path):
    run = open_run(path)
    env = run.make_env(1)
    env.reset(0)
    return float(run.agent.values(env.obs, env.mask)[0])


def test_every_format_has_stored_runs():
    assert all((HERE / f"format_{n}" / "values.json").is_file() for n in range(1, FORMAT + 1))


@pytest.mark.parametrize("stored", VALUES, ids=lambda path: str(path.relative_to(HERE)))
def test_a_stored_run_loads_and_resumes(stored, tmp_path):
    folder = RunFolder(shutil.copytree(stored, tmp_path / "run"))
    assert start_value(folder.path) == pytest.approx(VALUES[stored], rel=1e-4)
    before = folder.summary()
    assert open_run(folder.best).steps <= before["steps"]

    changes = {"total_steps": before["steps"] + 100}
    # Compiling takes long, so it is left to the other samples.
    if stored.name == "lane_self_play" or stored.parent.name == "sweep":
        changes["compiled"] = False
    after = resume_run(folder.path, changes, quiet=True)
    assert after["status"] == "finished" and after["steps"] > before["steps"]
    charted = [point.step for point in charts_of(folder.path).Scalars("eval/return")]
    assert charted == [point["steps"] for point in after["curve"]]
    assert after["curve"][: len(before["curve"])] == before["curve"]


def test_a_stored_curriculum_holds_on_resume(tmp_path):
    folder = shutil.copytree(HERE / "format_4" / "curriculum", tmp_path / "run")
    resume_run(folder, {"total_steps": 1500, "compiled": False}, quiet=True)
    lengths = charts_of(folder).Scalars("episode/length")
    assert lengths[-1].step > 1000 and lengths[-1].value <= 20


@pytest.mark.parametrize("stored", sorted(HERE.glob("format_*/sweep")))
def test_a_stored_sweep_is_reported(stored, tmp_path):
    sweep = shutil.copytree(stored, tmp_path / "sweep")
    assert evaluate([f"run={sweep}"]) == 0
    rows = (sweep / "report.csv").read_text("utf-8-sig").splitlines()[1:]
    assert sorted(row.split(",")[0] for row in rows) == ["a2c", "dqn", "ppo", "reinforce"]


def test_stored_evidence_counts_on_resume(tmp_path):
    folder = shutil.copytree(HERE / "format_8" / "findings", tmp_path / "run")
    summary = resume_run(folder, {"total_steps": 768}, quiet=True)
    assert "stayed the same in all 768 steps" in summary["findings"][0]
    assert "for critic it has been zero" in summary["findings"][1]


def test_a_run_from_before_findings_has_none():
    assert open_run(HERE / "format_1" / "sweep" / "algo-ppo").agent.summary["findings"] == []
