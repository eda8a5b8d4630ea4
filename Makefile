# Each target sets up its own virtual environment. Only Python 3.11 or later is needed.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: app demo test lint lowest

app demo: .venv/installed-plain
	$(BIN)/firearmstats $@

test: .venv/installed-test
	$(BIN)/python -m pytest -n auto --maxprocesses 4 --dist loadfile

# The JavaScript is checked too, which needs npm.
lint: .venv/installed-test .venv/installed-lint node_modules
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx biome ci --error-on-warnings
	npx tsc

# The demo, the app's server and the tests of reading tables, on the lowest versions that pyproject.toml allows.
lowest: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --reinstall-package firearmstats .
	$(BIN)/uv pip install --quiet --python .venv/lowest hypothesis playwright psutil pytest
	.venv/lowest/bin/python -m pytest tests/tables tests/cli/test_commands.py tests/app/test_guards.py

node_modules: package.json
	npm install --no-package-lock --no-audit --no-fund --silent
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt -e ".$(if $(filter plain,$*),,[$*])"
	touch $@
