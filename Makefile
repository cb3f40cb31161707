PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
# An environment of another Python cannot be upgraded in place.
MAKE_VENV = [ "$$($(BIN)/python -V 2>&1)" = "$$($(PYTHON) -V)" ] || $(PYTHON) -m venv --clear .venv
# The tests start many processes, and each would compile crossfix again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-wheel docs lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(MAKE_VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/crossfix demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# Replaces the checkout's installation in .venv, which the other targets then put back.
test-wheel:
	rm -rf dist .venv/installed .venv/installed-dev
	$(MAKE_VENV)
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	$(BIN)/pip uninstall --quiet --yes crossfix
	$(BIN)/pip install --quiet --constraint constraints.txt dist/*.whl
	$(BIN)/python tests/installed.py

docs: install
	$(BIN)/python docs/reference.py

# Pin what is installed now. "+cpu" is left off, so that any build of PyTorch will do.
lock:
	$(BIN)/pip list --format=freeze --exclude crossfix --exclude pip | sed 's/+.*//' > constraints.txt
