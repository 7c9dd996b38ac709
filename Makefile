PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable

.PHONY: demo test test-floors lint docs benchmark

demo: .venv/has-forreal
	$(BIN)/forreal demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --dist loadfile

test-floors:
	$(PYTHON) .ci/check_floors.py

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-forreal
	$(BIN)/python -m scripts.generate_api_reference

benchmark: .venv/has-test
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-forreal: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/has-test: .venv/has-forreal
	$(INSTALL) '.[test]'
	touch $@

.venv/has-lint: .venv/has-test
	$(INSTALL) '.[lint]'
	touch $@
