"""Users' own config files."""

from pathlib import Path

import pytest
import yaml

from rlcore.app.config.compose import compose_config
from rlcore.app.train import train
from rlcore.errors import RlcoreError
from rlcore.keys.observation_presets import without_waiting

EXPERIMENT = "# größer\nalgo: dqn\nenv: cartpole\nalgo.lr: 2e-3\nnetwork:\n  hidden: [32]\n"


@pytest.fixture
def shown(tmp_path, monkeypatch, capsys):
    """Writes files, then returns the configs that `--cfg job` prints."""
    monkeypatch.chdir(tmp_path)

    def show(typed, files):
        for name, content in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        train([*typed.split(), "--cfg", "job"])
        printed, show.notices = capsys.readouterr()
        return list(yaml.safe_load_all(printed))

    return show


@pytest.fixture(scope="module")
def experiment():
    return compose_config(["algo=dqn", "env=cartpole", "algo.lr=0.002", "network.hidden=[32]"])


@pytest.mark.parametrize(
    "content",
    [
        EXPERIMENT,
        EXPERIMENT.replace("\n", "\r\n").encode("utf-8-sig"),
        EXPERIMENT.encode("utf-16"),
        EXPERIMENT.replace("dqn", "DQN").replace("cartpole", "CartPole"),
        EXPERIMENT.replace(": ", ":\u00a0").replace("  ", "\u00a0\u00a0"),
        EXPERIMENT + "seed: 000",
        "algo: {name: DQN, lr: 0.002}\nalgo.lr: 2E-3\nenv: cartpole\nnetwork.hidden: [32]\neval:",
        "defaults:\n- algo: dqn\n- override /env: cartpole\n- _self_\n"
        "algo: {lr: 0.002}\nnetwork.hidden: [32]",
    ],
)
def test_a_file_equals_the_same_keys_typed(shown, experiment, content):
    assert shown("--config-name mine.yaml", {"mine.yaml": content}) == [experiment]


def test_a_runs_stored_config_gives_the_same_run_and_what_is_typed_wins(shown, experiment):
    files = {"run/config.yaml": yaml.safe_dump(experiment)}
    assert shown("--config-name run/config.yaml seed=4", files) == [experiment | {"seed": 4}]


def test_group_files_beat_their_built_in_namesakes_and_the_preset(shown):
    files = {"c/algo/ppo.yaml": "lr: 0.125", "c/env/tough.yml": "defaults: [lane]\nopponent: hard"}
    expected = compose_config(["algo.lr=0.125", "env.opponent=hard"])
    expected["env"]["name"] = "tough"
    assert shown("--config-dir c env=tough", files) == [expected]


def test_three_decimals_are_a_fraction_where_the_key_takes_one(shown):
    lines = "gamma: 1.000", "env: ALE/Pong-v5", "env.kwargs: {scale: 2.500}"
    files = {"n.yaml": "\n".join([*lines, "preset: atari/ppo"])}
    (config,) = shown("--config-name n", files)
    assert config["gamma"] == 1
    assert (config["env"]["id"], config["env"]["kwargs"]) == ("ALE/Pong-v5", {"scale": 2.5})
    assert config["total_steps"] == 10_000_000


def test_keys_that_could_not_be_typed_keep_their_names_and_types(shown):
    content = (
        "env: CartPole-v1\nenv.kwargs: {größe: 1, size: 2, table: {'1': a, 2: b, \"it's\": c}}"
    )
    (config,) = shown("--config-name n env.kwargs.size=3", {"n.yaml": content})
    assert config["env"]["kwargs"] == {
        "größe": 1,
        "size": 3,
        "table": {"1": "a", 2: "b", "it's": "c"},
    }


def test_a_preset_of_the_users_changes_ours_or_is_for_one_value_of_an_env_key(shown):
    files = {
        "c/preset/lane/ppo.yaml": "truth: false",
        "c/preset/lane_hard/ppo.yaml": "defaults: [/preset/lane/ppo, _self_]\nlog_points: 7",
    }
    normal, hard, itself = shown("--config-dir c -m env.opponent=normal,hard,self", files)
    assert normal == compose_config(["truth=false"])
    assert hard == compose_config(["truth=false", "env.opponent=hard", "log_points=7"])
    assert itself == compose_config(["truth=false", "env.opponent=self"])


def test_a_folder_has_its_own_groups_classes_and_settings(shown):
    files = {
        "c/train.yaml": "seed: 5\nlog_points: 6",
        "c/experiment/long.yaml": "algo: a2c\nlog_points: 7",
        "c/network/plain.yaml": "_target_: torch.nn.Identity",
    }
    typed = "env=cartpole algo=a2c seed=5 log_points=7 network=torch.nn.Identity"
    expected = compose_config(typed.split())
    assert expected["network"] == {"name": "Identity", "_target_": "torch.nn.Identity"}
    expected["network"]["name"] = "plain"
    for where in ("--config-dir c", "hydra.searchpath=[file://c]"):
        assert shown(f"{where} experiment=long env=cartpole network=plain", files) == [expected]


def test_a_strangers_run_config_is_only_data(shown, monkeypatch):
    experiment = without_waiting(compose_config(["env=CartPole-v1", "algo=dqn"]))
    experiment["env"]["kwargs"]["note"] = "${oc.env:PRIVATE}"
    monkeypatch.setenv("PRIVATE", "private")
    stored = experiment | {"on_charts": "evil.hook"}
    files = {
        "run/summary.json": "{}",
        "run/config.yaml": yaml.safe_dump(stored),
        "run/algo/dqn.yaml": "gamma: 0.1",
    }
    (config,) = shown("--config-name run/config.yaml", files)
    assert config == experiment
    planted = experiment | {"network": {"name": "x", "_target_": "theirs.planted.Net"}}
    files = {"config.yaml": yaml.safe_dump(planted), "summary.json": "{}", "planted.py": "1 / 0"}
    with pytest.raises(RlcoreError, match="never imported"):
        shown("--config-name theirs/config.yaml", {f"theirs/{n}": files[n] for n in files})
    stored["hydra.callbacks.x._target_"] = "os.system"
    with pytest.raises(RlcoreError, match="a run's config has no hydra"):
        shown("--config-name run/config.yaml", {"run/config.yaml": yaml.safe_dump(stored)})


def test_a_file_may_describe_a_sweep(shown):
    content = "hydra:\n  mode: MULTIRUN\n  sweeper:\n    params:\n      gamma: 0.5,0.9"
    configs = shown("--config-name s seed=0,1", {"s.yaml": content})
    assert [(c["gamma"], c["seed"]) for c in configs] == [(0.5, 0), (0.5, 1), (0.9, 0), (0.9, 1)]


def test_a_file_is_never_passed_over_in_silence(shown):
    shown("", {"configs/algo/ppo.yaml": "lr: 0.125"})
    assert "Not using configs/algo/ppo.yaml" in shown.notices
    with pytest.raises(RlcoreError, match="Nothing in configs is used"):
        shown("--config-dir configs algo=dqn", {})
    with pytest.raises(RlcoreError, match="add --config-dir configs"):
        shown("env=mine", {"configs/env/mine.yaml": "defaults: [lane]"})
    with pytest.raises(RlcoreError, match=r"move c/preset/ppo_gym.yaml to preset/gym/ppo.yaml"):
        shown("--config-dir c env=CartPole-v1", {"c/preset/ppo_gym.yaml": "seed: 1"})


def test_a_choice_builds_on_another_of_the_users_and_gets_each_ones_preset(shown):
    files = {
        "c/algo/mine.yaml": "defaults: [sac]\nlr: 0.125\ntau: 0.5",
        "c/algo/more.yaml": "defaults: [mine]\ntau: 0.25",
        "c/preset/pendulum/mine.yaml": "log_points: 7\nnetwork: mlp",
    }
    typed = "algo=sac env=pendulum algo.lr=0.125 algo.tau=0.25 log_points=7 network=mlp"
    expected = compose_config(typed.split())
    expected["algo"]["name"] = "more"
    assert shown("--config-dir c algo=more env=pendulum", files) == [expected]


def test_a_launcher_of_the_users_is_found(tmp_path, capsys):
    (tmp_path / "hydra" / "launcher").mkdir(parents=True)
    (tmp_path / "hydra" / "launcher" / "three.yaml").write_text("defaults: [joblib]\nn_jobs: 3")
    typed = f"-m -cd {tmp_path} hydra/launcher=three --cfg hydra -p hydra.launcher.n_jobs"
    assert train(typed.split()) == 0
    assert capsys.readouterr().out.strip() == "3"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gama: 0.9", "nearest real one is gamma"),
        ("total steps: 9", "no key total steps"),
        ("seed: 1\nseed: 2", "line 2: .*duplicate key seed"),
        ("algo:\n\tlr: 1", "line 2"),
        ("gamma=0.9", "key: value"),
        ("", "holds no settings"),
        ("algo:\n  name: dgn", "Did you mean algo=dqn"),
        ("total_steps: 500.000", "could mean 500 or 500_000"),
        ("network.hidden: [1.000]", "could mean 1 or 1_000"),
        ("network:\n  hidden: [1,024]", "line 2: .*no comma"),
        ("algo.lr: 0.1\nalgo: {lr: 0.2}", "sets algo.lr twice"),
        ("checkpoint_seconds: 1:30", "line 1: .*base 60"),
        ("seed: 010", "line 1: .*Write 10"),
        ("defaults: [nothing]", "names nothing, which is no config file"),
        ("defaults: [other]", "name each other"),
        ("# größer".encode("cp1252"), "UTF-8"),
        ("a: &a [1, *a]", "too many"),
        pytest.param("#" * 1_000_001, "too large", id="large"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(shown, content, message):
    with pytest.raises(RlcoreError, match=message):
        shown("--config-name bad", {"bad.yaml": content, "other.yaml": "defaults: [bad]"})
