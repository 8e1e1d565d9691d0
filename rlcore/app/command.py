"""What the two commands share: how they start and how they end."""

import argparse
import contextlib
import gc
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

from rlcore.errors import RlcoreError
from rlcore.runs.shell import harmless_printing
from rlcore.untrusted.imports import as_data, saved_runs_in

EXIT_CODES = {"finished": 0, "failed": 1, "interrupted": 130}  # 130 is the shell's for Ctrl-C


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise RlcoreError(f"{message}. Keys are typed as key=value: see --help.")


def parse_arguments(arguments: list[str]) -> argparse.Namespace:
    """Tell the `overrides` from Hydra's flags, which may stand anywhere among them."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("-h", "--help", action="store_true")
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-r", "--run", action="store_true")
    parser.add_argument("-cn", "--config-name")
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", action="append", default=[])
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("-p", "--package")
    parser.add_argument("-i", "--info", nargs="?", const="all")
    switches = "--resolve", "--hydra-help", "--version"
    for switch in switches:
        parser.add_argument(switch, action="append_const", const=switch, dest="switches")
    parser.add_argument(
        "-sc", "--shell-completion", action="append_const", const="-sc", dest="switches"
    )
    options = parser.parse_intermixed_args(arguments)
    if "=" in (options.info or ""):  # as in `--info env=maze`
        options.overrides, options.info = [*options.overrides, options.info], "all"
    values = {name: vars(options)[name] for name in ("cfg", "package", "info")}
    options.hydra_flags = [f"--{name}={value}" for name, value in values.items() if value]
    options.hydra_flags += options.switches or []
    options.about_hydra = bool(set(options.switches or []) - {"--resolve"})
    if ("--resolve" in options.hydra_flags or options.package) and not options.cfg:
        raise RlcoreError("--resolve and --package go with --cfg job, hydra or all.")
    return options


def exit_with(command: Callable[[list[str]], int]) -> NoReturn:
    """Run a command on the process's arguments. A fault in them is one line, with no traceback."""
    try:
        with as_data(*saved_runs_in(sys.argv[1:])), harmless_printing():
            sys.exit(command(sys.argv[1:]))
    except RlcoreError as error:
        sys.exit(f"Error: {error}")
    except MemoryError as error:
        sys.exit(f"Error: Out of memory. {error}".strip())
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(EXIT_CODES["interrupted"])


@contextlib.contextmanager
def starting_up() -> Iterator[None]:
    """Imports make many objects and little garbage, and searching it is a quarter of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def program(name: str) -> str:
    """The command `train` or `evaluate`, as this user types it."""
    return f"python {name}.py" if sys.argv[0].endswith(f"{name}.py") else f"rlcore-{name}"
