"""The compile cache never costs a run."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
from numba.core import caching

from rlcore.native import jit

SOURCE = "from rlcore.native.jit import jit\n@jit\ndef double(x):\n    return 2 * x\n"


@pytest.fixture
def fresh(tmp_path):
    """Defines the function anew, as another process would."""
    (tmp_path / "kernel.py").write_text(SOURCE)
    jit._say_uncached.cache_clear()
    return lambda: runpy.run_path(str(tmp_path / "kernel.py"), run_name=__name__)["double"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_damaged_file_is_compiled_again_and_replaced(fresh, suffix, kept):
    first = fresh()
    first(1)
    (file,) = Path(first.stats.cache_path).glob(f"*.{suffix}")
    os.truncate(file, int(kept * file.stat().st_size))
    assert fresh()(2) == 4
    third = fresh()
    assert third(3) == 6 and third.stats.cache_hits


@pytest.mark.parametrize("from_the_start", [True, False])
def test_with_nowhere_to_write_it_compiles_and_says_so(fresh, monkeypatch, capsys, from_the_start):
    def refuse(*_):
        raise OSError("No space left on device")

    function = None if from_the_start else fresh()
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert (function or fresh())(2) == 4
    assert "NUMBA_CACHE_DIR" in capsys.readouterr().err


def test_disabling_the_compiler_is_named():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", "import rlcore.native.jit"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert "RlcoreError: NUMBA_DISABLE_JIT is set" in done.stderr
