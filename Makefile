PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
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
	$(BIN)/pytest

# Pin what is installed now. "+cpu" is left off, so that any build of PyTorch will do.
lock:
	$(BIN)/pip list --format=freeze --exclude crossfix --exclude pip | sed 's/+.*//' > constraints.txt
