"""The arguments of a stored run may be read from anywhere, and write only in its own folder."""

import gc
import shutil
import subprocess
import sys
import types
from pathlib import Path

import numpy as np
import pytest
import yaml

import rlcore
from examples.nim import Nim
from rlcore.algorithms.a2c import A2C
from rlcore.app.evaluate import evaluate
from rlcore.app.train import train as train_command
from rlcore.errors import RlcoreError
from rlcore.evaluation.calibration import Calibration
from rlcore.networks.torsos import MLP
from rlcore.runs.start import resume_run
from tests.envs.gym.writers import WRITES
from tests.helpers import QUICK, train

SHORT = "algo=a2c algo.rollout_steps=4 num_envs=2 total_steps=16 compiled=false"
SCRIBE = "env=gym env.id=tests.envs.gym.writers:Scribe"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr(Calibration, "plot", lambda self: np.zeros((1, 1, 3), np.uint8))


def outside():
    """The contents of all that is in no run."""
    paths = [path for path in Path().rglob("*") if not path.parts[0].startswith("run")]
    return {str(path): path.is_file() and path.read_text() for path in paths}


def made_precious():
    for path in filter(Path.is_file, map(Path, outside())):
        path.write_text("precious")
    return outside()


def outputs():
    return sorted(path.name for path in Path("run/outputs").rglob("*") if path.is_file())


def resume(changes=None):
    return resume_run("run", {"total_steps": 32} | (changes or {}), quiet=True)


def test_a_path_that_is_only_read_works_for_a_run_from_elsewhere(capsys):
    Path("assets").mkdir()
    Path("assets/robot.xml").write_text("<robot/>")
    train("run0", SHORT, SCRIBE, "+env.kwargs.to=assets +env.kwargs.how=read")
    shutil.move("run0", "run")
    assert resume()["steps"] == 32
    assert evaluate(["run=run", "output=assets/result.json"]) == 0
    assert not Path("run/outputs").exists() and not capsys.readouterr().err


@pytest.mark.parametrize("how", sorted(WRITES.keys() - {"read", "glued"}))
def test_what_an_env_writes_as_it_is_built_goes_into_the_run(how, capsys):
    train("run", SHORT, SCRIBE, f"+env.kwargs.to=notes +env.kwargs.how={how}")
    before = made_precious()
    assert before  # a fresh run writes where it is told to
    assert resume()["steps"] == 32
    (line,) = capsys.readouterr().err.splitlines()
    assert "env.kwargs.to" in line and "outputs" in line
    assert outside() == before and outputs()


@pytest.mark.parametrize("keys", ["+env.kwargs.when=close", "+env.kwargs.when=step env.workers=1"])
def test_so_does_what_it_writes_later(keys):
    train("run", SHORT, SCRIBE, "+env.kwargs.to=notes eval.episodes=1", keys)
    before = made_precious()
    assert evaluate(["run=run"]) == 0
    assert outside() == before and outputs() == ["notes"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_env_that_was_stopped_does_not_write_when_it_is_collected():
    keys = "+env.kwargs.to=notes +env.kwargs.when=close env.id=tests.envs.gym.writers:Tidy"
    train("run", SHORT, SCRIBE, keys)
    gc.collect()
    before = made_precious()
    assert evaluate(["run=run"]) == 0
    gc.collect()
    assert outside() == before


def test_what_is_typed_anew_is_honoured_and_so_is_the_next_fresh_run():
    keys = SHORT, SCRIBE, "+env.kwargs.to=notes"
    train("run", *keys)
    assert evaluate(["run=run"]) == 0
    for use in (
        lambda: evaluate(["run=run", "env.kwargs.to=notes"]),
        lambda: train("run2", *keys, "init=run"),
    ):
        made_precious()
        use()
        assert outside() == {"notes": "a log"}


def test_a_resume_starts_again_after_a_later_write_unless_the_path_is_typed():
    train("run", SHORT, SCRIBE, "+env.kwargs.to=notes +env.kwargs.when=step")
    before = made_precious()
    assert resume()["status"] == "finished"
    shutil.copytree("run", "run2", ignore=shutil.ignore_patterns("checkpoints", "summary.*"))
    assert resume_run("run2", {}, quiet=True)["status"] == "finished"
    assert outside() == before and outputs() == ["notes"]
    rlcore.train(resume="run", total_steps=48, overrides={"env.kwargs.to": "notes"})
    assert outside() == {"notes": "a log"}


@pytest.mark.parametrize("search", [False, True])
def test_a_sweep_writes_where_it_is_told_to_and_not_where_its_manifest_says(search, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)
    typed = f"-m {SHORT} {SCRIBE} {' '.join(QUICK)} hydra.sweep.dir=runs"
    if search:
        pytest.importorskip("optuna")
        typed += " hydra/sweeper=optuna hydra.sweeper.n_trials=1 hydra.sweeper.reruns=0"
        typed += " +env.kwargs.to=mine,ours"
    assert train_command(typed.split()) == 0
    assert len(outside()) == search
    manifest = yaml.safe_load(Path("runs/sweep.yaml").read_text()) | {"first_format": 1}
    (job,) = manifest["jobs"]
    job["config"]["env"]["kwargs"]["to"] = "notes"
    job["swept"] = dict.fromkeys(job["swept"], "notes")
    Path("runs/sweep.yaml").write_text(yaml.safe_dump(manifest))
    shutil.rmtree(Path("runs", job["name"]))
    before = outside()
    assert train_command(typed.split()) == 0
    assert outside() == before and list(Path("runs").glob("*/outputs/*/notes"))


def test_a_runs_own_files_are_not_written_over():
    Path("run").mkdir()
    train("run0", SHORT, SCRIBE, "+env.kwargs.to=run/config.yaml")
    shutil.copytree("run0", "run", dirs_exist_ok=True)
    config = Path("run/config.yaml").read_text()
    assert evaluate(["run=run"]) == 0
    assert Path("run/config.yaml").read_text() == config


def test_a_write_that_cannot_be_moved_is_refused(capsys):
    Path("logs").mkdir()
    train("run", SHORT, SCRIBE, "+env.kwargs.to=../notes +env.kwargs.how=glued")
    train("run2", SHORT, SCRIBE, "+env.kwargs.to=notes")
    shutil.copy("run2/checkpoints/last.pt", "run2.pt")
    Path("run2/outputs").symlink_to(Path("logs").absolute())
    before = made_precious()
    with pytest.raises(RlcoreError, match=r"env\.kwargs\.to would write to"):
        resume()
    for run in ("run2", "run2.pt"):
        with pytest.raises(RlcoreError, match=r"env\.kwargs\.to would write to"):
            evaluate([f"run={run}"])
    assert outside() == before


@pytest.fixture
def moviepy(monkeypatch):
    """A stand-in, which like the real one leaves the writing to another program."""

    class ImageSequenceClip:
        def __init__(self, frames, fps):
            pass

        def write_videofile(self, path, logger):
            program = "import sys; open(sys.argv[1], 'w').write('a video')"
            subprocess.run([sys.executable, "-IS", "-c", program, path], check=True)

    module = types.SimpleNamespace(ImageSequenceClip=ImageSequenceClip)
    for name in ("moviepy", "moviepy.video.io.ImageSequenceClip"):
        monkeypatch.setitem(sys.modules, name, module)


@pytest.mark.filterwarnings("ignore:.*Overwriting existing videos")
@pytest.mark.parametrize(("form", "prefix"), [("gym", "mine"), ("vector", "../mine")])
def test_record_video_films_into_the_run(moviepy, form, prefix):
    wrapper = f"{{_target_:RecordVideo,video_folder:videos,name_prefix:{prefix}}}"
    keys = f"env={form} env.render_mode=rgb_array env.wrappers=[{wrapper}] eval.episodes=1"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gc, "collect", lambda: 0)  # which RecordVideo calls after each episode
        train("run", SHORT, SCRIBE, keys)
        before = made_precious()
        assert resume()["steps"] == 32
        assert evaluate(["run=run"]) == 0
    assert outside() == before and "mine-episode-0.mp4" in outputs()


class LoggingNetwork(MLP):
    def __init__(self, observations, to):
        super().__init__(observations, hidden=[8], activation="tanh")
        Path(to).write_text("a log")


class LoggingAlgorithm(A2C):
    def __init__(self, to="", **keys):
        super().__init__(**keys)
        self.to = to

    def start(self, agent, setup):
        super().start(agent, setup)
        Path(self.to).write_text("a log")


class LoggingGame(Nim):
    def __init__(self, to):
        super().__init__()
        Path(to).write_text("a log")


def test_networks_algorithms_and_games_are_held_to_the_same():
    game = f"env=pettingzoo env.id={__name__}:LoggingGame env.opponent=random"
    network = f"network={__name__}.LoggingNetwork +network.to=shapes"
    algo = f"algo._target_={__name__}.LoggingAlgorithm +algo.to=losses"
    train("run", SHORT, game, "+env.kwargs.to=moves", network, algo)
    before = made_precious()
    rlcore.load("run")
    resume()
    assert evaluate(["players=[run,random]", "matches=2"]) == 0
    train("run2", SHORT, game, "+env.kwargs.to=run2.log init=run env.opponent=run")
    assert outside() == before and outputs() == ["losses", "moves", "shapes"]
    assert "cannot hold" not in Path("run/train.log").read_text()
