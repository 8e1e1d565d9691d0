BIN := .venv/bin
FITS := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null
# The first of these that fits builds .venv. Choose another with make PYTHON=/path/to/python.
PYTHON ?= python3 python3.13 python3.12 python3.11 python3.14 python

.PHONY: train test kernels lint speed gpu

# The main job. Add overrides with, for example, make train ARGS="seed=1 gamma=0.9".
train: .venv/installed
	$(BIN)/python train.py algo=ppo env=lane $(ARGS)

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist worksteal $(ARGS)

# The compiler's tests, as processors with narrower vectors would run them.
kernels: .venv/installed
	NUMBA_CPU_NAME=haswell $(BIN)/python -m pytest -n 2 tests/compiler -k "not other_processors"
	NUMBA_CPU_NAME=generic $(BIN)/python -m pytest -n 2 tests/compiler -k "not other_processors"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy rlcore envs train.py evaluate.py
	$(BIN)/lint-imports --no-cache

speed: .venv/installed
	$(BIN)/python benchmarks/speed/compare.py $(ARGS)

gpu: .venv/installed
	$(BIN)/python benchmarks/gpu.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	@if ! { $(BIN)/python $(FITS) && test -x $(BIN)/pip; }; then \
	    for python in $(PYTHON); do $$python $(FITS) && break; python=; done; \
	    test -n "$$python" || { \
	        echo "rlcore needs Python 3.11 to 3.14. Install one, or name it: make PYTHON=..." >&2; \
	        exit 1; }; \
	    $(BIN)/python $(FITS) || rm -rf .venv; \
	    echo "$$python -m venv .venv"; $$python -m venv .venv; \
	fi
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
