"""MDP and maze files, as people save them and as they get them wrong."""

from pathlib import Path

import pytest

from rlcore.envs.builtin import make_env
from rlcore.errors import RlcoreError
from rlcore.tabular import value_iteration

MACHINE = (Path(__file__).parents[3] / "examples" / "machine.yaml").read_text()
MAZE = "S.#\n.T.\n..G\n"


def load(tmp_path, name, content):
    path = tmp_path / "my file"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return make_env(name, 1, file=str(path)).mdp


@pytest.mark.parametrize(("name", "text"), [("mdp", MACHINE), ("maze", MAZE)])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\N{NO-BREAK SPACE}"),
        lambda text: "\n\n" + text.replace("\n", "  \n\n"),
        lambda text: "  " + text.replace("\n", "\n  ").rstrip(),
    ],
)
def test_files_as_people_save_them(tmp_path, name, text, save):
    clean, saved = load(tmp_path, name, text), load(tmp_path, name, save(text))
    assert saved.state_names == clean.state_names
    assert saved.to_gymnasium_table() == clean.to_gymnasium_table()


def test_names_stay_as_typed(tmp_path):
    text = """
        start: {no: 1/4, 007: 0.75}
        terminal: 死亡
        states:
          no: {on: {to: 007}, off: {to: null, reward: 1e1}}
          007: {1.0: {to: caf\u00e9}}
          null: {отступить: {to: 死亡, reward: 2}}
          cafe\u0301: {on: {to: no}}
          死亡:
    """
    mdp = load(tmp_path, "mdp", text)
    assert mdp.state_names == ("no", "007", "null", "café", "死亡")
    assert mdp.action_names == ("on", "off", "1.0", "отступить")
    assert mdp.start.tolist() == [0.25, 0.75, 0, 0, 0]
    assert value_iteration(mdp, 0.5).values.tolist() == [11, 2.75, 2, 5.5, 0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("p: 2/3", "p: 0.6", r"State 'worn', action 'run': probabilities add up to 0\.9333"),
        ("to: broken", "to: borken", r"State 'worn', action 'run': .* no state 'borken' .*line 12"),
        ("reward: -5", "rewrad: -5", "State 'worn', action 'service': 'rewrad' is none of"),
        ("reward: -5", "reward: -5,5", "State 'worn', action 'service': .*without commas"),
        ("reward: -5", "reward: lots", "State 'worn', action 'service': 'lots' is not a number"),
        ("reward: -5", "reward: nan", "State 'worn', action 'service': the reward is nan"),
        ("{to: good, reward: -5}", "", "State 'worn', action 'service': it needs an outcome"),
        ("to: good, reward: -5", "reward: -5", "action 'service': `to` is missing"),
        ("service:", "run:", "State 'worn': 'run' is given twice"),
        ("  broken:", "  worn:", "'worn' is given twice"),
        ("[scrapped]", "[scrapped, broken]", "State 'broken', action 'repair': a terminal state"),
        ("states:", "states:\n  idle:", "State 'idle' has no action"),
        ("start: good", "start: scrapped", "State 'scrapped' is terminal"),
        ("start: good", "start: {good: 0.5}", r"start probabilities add up to 0\.5"),
        ("start: good", "gamma: 0.9", "'gamma' is none of the keys"),
        ("    service", "\tservice", "Line 13 is not valid YAML"),
        (MACHINE, "", "empty"),
        (MACHINE, "[" * 600, "not valid YAML"),
        (MACHINE, "#" * 1_000_001, "limit"),
    ],
    ids=range(19),
)
def test_a_mistake_in_an_mdp_is_named(tmp_path, old, new, message):
    with pytest.raises(RlcoreError, match=f"my file.*{message}"):
        load(tmp_path, "mdp", MACHINE.replace(old, new))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("S.\n\n.G.", "line 3 has 3 cells, but the first row has 2"),
        ("S.\n.X\nG.", "line 2, cell 2: 'X' is none of"),
        ("..G", "no start"),
        ("S..", "no goal"),
        (MAZE.encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_in_a_maze_is_named(tmp_path, content, message):
    with pytest.raises(RlcoreError, match=f"my file.*{message}"):
        load(tmp_path, "maze", content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(RlcoreError, match=r"Cannot read .*gone\.yaml"):
        make_env("mdp", 1, file=str(tmp_path / "gone.yaml"))
