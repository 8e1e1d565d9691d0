"""What is particular to the user's terminal and shell."""

import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any


def command_line(words: Iterable[object]) -> str:
    """A command that can be pasted into this platform's shell."""
    texts = list(map(str, words))
    if sys.platform != "win32":
        return shlex.join(texts)
    # `list2cmdline` quotes only for spaces, and these mean something to cmd or PowerShell.
    quoted = (subprocess.list2cmdline([text]) for text in texts)
    return " ".join(
        f'"{word}"' if word[0] != '"' and set(word) & set("&|<>^,;(){}'") else word
        for word in quoted
    )


@contextlib.contextmanager
def harmless_printing() -> Iterator[None]:
    """Within the block, text that standard output or error cannot take is replaced or dropped."""
    out, err = (stream and _Harmless(stream) for stream in (sys.stdout, sys.stderr))
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        yield


class _Harmless:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._dropping():
            try:
                self._stream.write(text)
            except UnicodeEncodeError:
                encoding = self._stream.encoding
                self._stream.write(text.encode(encoding, "replace").decode(encoding))
        return len(text)

    def flush(self) -> None:
        with self._dropping():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextlib.contextmanager
    def _dropping(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError):  # the reader has gone, the disk is full, or it is closed
            # What is left in the buffer would fail again as Python exits.
            with contextlib.suppress(OSError, ValueError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())
