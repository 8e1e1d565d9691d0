"""A run folder is data, and a run neither leaks nor loses anything through its files."""

import contextlib
import importlib.util
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rlcore
from rlcore.errors import RlcoreError
from rlcore.runs.loading import open_run
from rlcore.runs.shell import command_line
from rlcore.runs.start import resume_run, train_run
from rlcore.secrets import secrets
from rlcore.storage.checkpoint import read_checkpoint, write_checkpoint
from rlcore.storage.folder import RunFolder, replacing
from rlcore.storage.outputs import writable
from rlcore.untrusted.imports import as_data, saved_runs_in
from tests.helpers import config_of, train

SHORT = "algo=a2c env=cartpole total_steps=64 compiled=false"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    train(folder, SHORT)
    return folder


@pytest.fixture
def run(trained, tmp_path, monkeypatch):
    """Someone's run, in a folder that is on the import path."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    return RunFolder(shutil.copytree(trained, tmp_path / "c"))


def plant(file):
    file.write_text("open('ran', 'w')\nfrom rlcore.networks.torsos import Auto\n")


def name_network(checkpoint, target):
    state = read_checkpoint(checkpoint)
    state["config"]["network"]["_target_"] = target
    write_checkpoint(checkpoint, state)
    return state["config"]


@pytest.mark.parametrize("place", ["best.pt", "deep/er/agent.bin"])
@pytest.mark.parametrize("bare", [False, True])
def test_a_checkpoint_anywhere_in_a_folder_imports_nothing_from_it(run, place, bare):
    plant(run.path / "net.py")
    run.write_config(name_network(run.best, "c.net.Auto"))
    (moved := run.path / place).parent.mkdir(parents=True, exist_ok=True)
    run.best.rename(moved)
    if bare:
        run.config_file.unlink()
    for use in (lambda: rlcore.load(moved), lambda: train(Path("new"), SHORT, f"init={moved}")):
        with pytest.raises(RlcoreError, match="never imported from a run's own folder"):
            use()
    assert not Path("ran").exists()


def test_a_checkpoint_among_the_users_modules_may_name_them(run):
    plant(Path("mine.py"))
    name_network(run.best, "mine.Auto")
    Path("sweep.yaml").write_text("program: train.py\n")  # another tool's
    rlcore.load(run.best.rename("agent.pt"))
    assert Path("ran").exists()


def test_a_project_with_checkpoints_of_its_own_is_no_run(run):
    shutil.copytree(run.last.parent, "checkpoints")
    assert saved_runs_in([".", "config.yaml", "players=[c,hard]"]) == [Path("c")]


def test_a_run_named_after_an_optional_import_is_not_that_module(run, request):
    plant(run.path / "__init__.py")
    shutil.copytree(run.path, "dill")  # which PyTorch tries to import
    with as_data("dill"):
        spec = importlib.util.find_spec("dill")
        assert spec is None or Path.cwd() not in Path(spec.origin).parents
    command = [sys.executable, request.config.rootpath / "evaluate.py", "run=dill", "episodes=1"]
    subprocess.run(command, check=True, capture_output=True)
    assert not Path("ran").exists()


@pytest.mark.parametrize("file", ["last", "best"])
def test_a_checkpoint_must_say_what_config_yaml_says(run, file):
    plant(Path("mine.py"))
    name_network(getattr(run, file), "mine.Auto")
    with pytest.raises(RlcoreError, match=r"network._target_ in the run's config.yaml is not"):
        rlcore.load(getattr(run, file))
    assert not Path("ran").exists()


def test_a_stored_hook_is_never_called(run):
    plant(Path("mine.py"))
    run.write_config(run.config() | {"on_charts": "mine.Auto"})
    with pytest.raises(RlcoreError, match="Give on_charts again, or on_charts=null"):
        resume_run(run.path, {})
    resume_run(run.path, {"on_charts": None}, quiet=True)
    assert not Path("ran").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
@pytest.mark.parametrize("name", ["train.log", "values.csv", ".lock", "checkpoints"])
def test_a_link_in_a_run_is_not_written_through(run, name):
    (run.path / name).touch()
    outside = (run.path / name).rename("outside")
    (run.path / name).symlink_to(outside.absolute())
    before = {path: path.stat().st_mtime_ns for path in Path().rglob("*")}
    with pytest.raises(RlcoreError, match=f"{name} is a link"):
        resume_run(run.path, {"total_steps": 128})
    assert {path: path.stat().st_mtime_ns for path in Path().rglob("*")} == before


def test_no_output_replaces_a_part_of_a_run(run, monkeypatch):
    Path("sweep.yaml").write_text("command: x\njobs: []\n")
    shutil.copy(run.best, "agent.pt")
    (run.path / "values.csv").touch()
    monkeypatch.chdir(run.last.parent)
    parts = [file for file in run.path.rglob("*") if file.is_file()]
    others = "../../sweep.yaml", "../../report.html", "../../agent.pt", "../SUMMARY.json"
    for file in [*map(os.path.relpath, parts), *others]:
        with pytest.raises(RlcoreError, match="part of a run"):
            writable(file)
    for _ in range(2):  # an earlier output may be replaced
        writable("../result.json").touch()


def test_secrets_are_never_written_and_are_asked_for_again(tmp_path):
    key, url = "hunter2hunter2", "db://me:letmein@host"
    given = {"env.kwargs.api_key": key, "env.kwargs.url": url}
    keys = f"algo=a2c total_steps=64 env=tests.runs.toys:Account +env.kwargs.api_key={key}"
    keys += f" +env.kwargs.url='{url}'"
    train(tmp_path / "good", keys)
    with pytest.raises(ConnectionError):
        train(tmp_path / "bad", keys, "+env.kwargs.fails=true")
    good = tmp_path / "good"
    for use in (lambda: resume_run(good, {}), lambda: open_run(good).make_env(1)):
        with pytest.raises(RlcoreError, match=r"Give env.kwargs.api_key=... env.kwargs.url=..."):
            use()
    assert resume_run(good, given | {"total_steps": 128}, quiet=True)["steps"] == 128
    open_run(good).make_env(1, kwargs={"api_key": key, "url": url})
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"refused ???" in written and b"hunter2" not in written and b"letmein" not in written


def test_which_keys_are_secrets():
    secret = {"apiKey": "a", "HF_TOKEN": "b", "db_password": 1234, "X-Api-Key": "c", "auth": [1]}
    plain = {"max_tokens": 5, "pad_token": "<pad>", "sos_token": 1, "key": "gold", "author": "me"}
    assert secrets(secret | plain | {"secret_door": 3, "password": None}) == secret
    assert secrets({"wrappers": ["A", {"token": "t"}]}) == {"wrappers.1.token": "t"}


def test_the_message_for_a_damaged_checkpoint_offers_the_best_one(run):
    run.last.write_bytes(run.last.read_bytes()[:-1])
    for use in (rlcore.load, lambda path: resume_run(path, {})):
        with pytest.raises(RlcoreError, match=r"damaged.*best.pt is whole"):
            use(run.path)


@pytest.mark.parametrize("fault", ["encoding", "closed pipe"])
def test_printing_never_costs_a_run(tmp_path, fault):
    reader, writer = os.pipe()
    if fault == "closed pipe":
        os.close(reader)
    config = config_of("algo=value_iteration env=maze")
    with (
        io.TextIOWrapper(io.FileIO(writer, "w"), "cp1252") as out,
        contextlib.redirect_stdout(out),
    ):
        assert train_run(config, tmp_path / "路")["status"] == "finished"
    assert "路" in RunFolder(tmp_path / "路").log_file.read_text("utf-8")
    if fault == "encoding":
        os.close(reader)


def test_on_windows_commands_are_quoted_its_way_and_a_held_file_is_waited_for(run, monkeypatch):
    replace, refusals = Path.replace, [PermissionError()] * 2

    def held(source, target):
        if refusals:
            raise refusals.pop()
        return replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(Path, "replace", held)
        typed = command_line(["python", r"run=runs\a", r"run=my runs\b", "seed=0,1"])
        with replacing(run.summary_file) as stream:
            stream.write(b"{}")
    assert typed == r'python run=runs\a "run=my runs\b" "seed=0,1"'
    assert run.summary_file.read_bytes() == b"{}"
