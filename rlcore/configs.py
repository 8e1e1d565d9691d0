"""In a checkout, loads the top-level `configs/` folder as `rlcore.configs`.

A wheel installs that folder as a package here, and the package wins over this module.
"""

import importlib.util
import sys
from pathlib import Path

_spec = importlib.util.spec_from_file_location(
    __name__, Path(__file__).resolve().parent.parent / "configs" / "__init__.py"
)
assert _spec is not None and _spec.loader is not None
sys.modules[__name__] = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
