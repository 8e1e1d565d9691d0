"""An env that uses a path among its arguments, in a module that a worker imports quickly."""

from pathlib import Path

import numpy as np

from tests.envs.gym.toys import Counter


def _read(folder):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "robot.xml").read_text()


def _in_a_folder(folder):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "0.csv").write_text("a log")


def _replace(file):
    Path("run.tmp").write_text("a log")
    Path("run.tmp").replace(file)


WRITES = {
    "read": _read,
    "file": lambda to: Path(to).write_text("a log"),
    "suffix": lambda to: Path(f"{to}.monitor.csv").resolve().write_text("a log"),
    "folder": _in_a_folder,
    "replace": _replace,
    "glued": lambda to: Path(f"logs/{to}").write_text("a log"),
}


class Scribe(Counter):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, to=None, how="file", when="build", render_mode=None):
        super().__init__(3)
        self.to, self.how, self.when, self.render_mode = to, how, when, render_mode
        self.write("build")

    def write(self, now):
        if self.to and now == self.when:
            WRITES[self.how](self.to)

    def step(self, action):
        self.write("step")
        return super().step(action)

    def render(self):
        return np.zeros((2, 2, 3), np.uint8)

    def close(self):
        self.write("close")


class Tidy(Scribe):
    def __del__(self):
        self.close()
