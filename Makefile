PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test lint speed

# The main job. Add overrides with, for example, make train ARGS="seed=1 gamma=0.9".
train: .venv/installed
	$(BIN)/python train.py algo=ppo env=lane $(ARGS)

test: .venv/installed
	$(BIN)/python -m pytest -n 2 $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy rlcore envs train.py evaluate.py
	$(BIN)/lint-imports --no-cache

speed: .venv/installed
	$(BIN)/python benchmarks/speed/compare.py $(ARGS)

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@
