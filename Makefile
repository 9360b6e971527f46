PYTHON ?= python3
BIN := .venv/bin
KERNEL := setup.py $(wildcard streamnb/model/*.pyx streamnb/model/kernel/*.pxi)

.PHONY: install demo test lint test-checked kafka bench

install: .venv/installed

demo: .venv/installed
	$(BIN)/streamnb demo

# The tests start streamnb hundreds of times, and much of their time is spent waiting.
test: lint test-checked
	$(BIN)/python -m compileall -q streamnb connectors
	$(BIN)/pytest -n 3 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy streamnb connectors deploy/broker deploy/compose
	$(BIN)/lint-imports

# The model's tests, but for the long streams, on a kernel that checks every index.
test-checked: .venv/installed-dev
	STREAMNB_CHECKED=1 $(BIN)/python setup.py -q build --build-lib build/checked/lib --build-temp build/checked/temp
	STREAMNB_CHECKED=1 PYTHONPATH=build/checked/lib $(BIN)/pytest -q -n 2 tests/model -k 'not (tabular_streams or every_stream)'

kafka:
	@exec $(PYTHON) deploy/broker/broker.py

# `make bench ONLY="events frames"` runs some of them.
bench: .venv/installed-bench
	PYTHONPATH=tests:deploy/broker $(BIN)/python -m benchmarks $(ONLY)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e ".[fast,schemas,parquet,spark]" --group dev
	touch $@ .venv/installed

.venv/installed-bench: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e ".[fast]" --group bench
	touch $@ .venv/installed
