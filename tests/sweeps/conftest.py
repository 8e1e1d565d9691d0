import pytest


@pytest.fixture(autouse=True)
def no_collection_after_each_job(monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)  # slow among all the objects of a test suite
