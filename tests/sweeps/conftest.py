import pytest

from rlcore.sweeps import job
from rlcore.sweeps.launch import Launcher


@pytest.fixture(autouse=True)
def no_collection_after_each_job(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)  # slow among all the objects of a test suite


@pytest.fixture
def directly(monkeypatch):
    """Jobs train without Hydra's launcher, whose composing takes longer than a tiny run."""

    def send(launcher, jobs, processes):
        for one in jobs:
            job._attempt(launcher.folder, one, lambda: False)

    monkeypatch.setattr(Launcher, "_send", send)
