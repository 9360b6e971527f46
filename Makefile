PYTHON ?= python3
BIN := .venv/bin
KERNEL := setup.py $(shell find streamnb -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')

.PHONY: install quick tuned demo test test-full lint test-suite test-checked kafka bench

# The tests start streamnb hundreds of times: let it keep its bytecode, and spare it idle threads.
PYTEST := env -u PYTHONDONTWRITEBYTECODE OPENBLAS_NUM_THREADS=1 $(BIN)/pytest

install: .venv/installed

demo: .venv/installed
	$(BIN)/streamnb demo

# These two rebuild only the compiled modules that changed. `quick` does not optimise them.
quick tuned: | .venv/pyvenv.cfg
	STREAMNB_BUILD=$@ $(BIN)/python setup.py -q build_ext --inplace \
		--build-lib build/$@/lib --build-temp build/$@/temp
	cp -pR build/$@/lib/streamnb .

test: .venv/installed-dev
	$(MAKE) --no-print-directory -j 2 lint test-suite test-checked

test-full:
	STREAMNB_TEST_FULL=1 $(MAKE) test

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy streamnb connectors deploy/broker deploy/compose
	$(BIN)/lint-imports

test-suite: .venv/installed-dev
	$(PYTEST) -n 3 --dist loadgroup

# The model's tests, but for the long streams, on a kernel that checks every index.
test-checked: .venv/installed-dev
	STREAMNB_BUILD=checked $(BIN)/python setup.py -q build --build-lib build/checked/lib --build-temp build/checked/temp
	STREAMNB_BUILD=checked PYTHONPATH=build/checked/lib $(PYTEST) -q tests/model -k 'not (tabular_streams or every_stream)'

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

# uv builds Spark and the kernel side by side, in half of pip's time.
.venv/installed-dev: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q "uv>=0.13"
	$(BIN)/uv pip install -q --python $(BIN)/python -e ".[fast,schemas,parquet,spark]" --group dev
	touch $@ .venv/installed

.venv/installed-bench: pyproject.toml $(KERNEL) | .venv/pyvenv.cfg
	$(BIN)/pip install -q "pip>=25.1"
	$(BIN)/pip install -q -e ".[fast]" --group bench
	touch $@ .venv/installed
