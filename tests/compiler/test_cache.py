import pytest

from rlcore.compiler import cache


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "cache_folder", lambda: tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"]
)
def test_code_is_built_once_and_again_if_its_file_is_damaged(folder, damage):
    assert cache.cached("text", lambda: b"first") == cache.cached("text", lambda: b"second")
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert cache.cached("text", lambda: b"third") == b"third"


def test_the_cache_stays_small_and_may_be_missing(folder, monkeypatch):
    monkeypatch.setattr(cache, "FILES_KEPT", 3)
    for source in "abcdefg":
        cache.cached(source, bytes)
    assert len(list(folder.iterdir())) == 3
    monkeypatch.setattr(cache, "cache_folder", lambda: folder / "missing")
    assert cache.cached("text", lambda: b"code") == b"code"
