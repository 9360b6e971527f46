PYTHON ?= python3
BIN := .venv/bin
KERNEL := setup.py $(wildcard streamnb/model/*.pyx streamnb/model/kernel/*.pxi)

.PHONY: install demo test test-full lint checked-kernel kafka bench

# The tests start streamnb hundreds of times: let it keep its bytecode, and spare it idle threads.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

install: .venv/installed

demo: .venv/installed
	$(BIN)/streamnb demo

# First the model's tests, but for the long streams, on a kernel that checks every index.
test: .venv/installed-dev
	$(MAKE) -j 2 lint checked-kernel
	STREAMNB_CHECKED=1 PYTHONPATH=build/checked/lib $(PYTEST) -q -n 2 tests/model -k 'not (tabular_streams or every_stream)'
	$(PYTEST) -n 3 --dist loadgroup

test-full:
	STREAMNB_TEST_FULL=1 $(MAKE) test

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy streamnb connectors deploy/broker deploy/compose
	$(BIN)/lint-imports

checked-kernel: .venv/installed-dev
	STREAMNB_CHECKED=1 $(BIN)/python setup.py -q build --build-lib build/checked/lib --build-temp build/checked/temp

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
	$(BIN)/pip install -q --no-compile -e ".[fast,schemas,parquet,spark]" --group dev
	touch $@ .venv/installed

.venv/installed-bench: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e ".[fast]" --group bench
	touch $@ .venv/installed
