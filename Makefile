PYTHON ?= python3
BIN := .venv/bin
KERNEL := setup.py $(shell find streamnb -name '*.pyx' -o -name '*.pxd' -o -name '*.h')

.PHONY: install demo quick tuned wheel docs tools test test-full lint test-suite test-checked test-sanitized test-threads kafka bench

# Builds and tests start Python hundreds of times: let it keep its bytecode, and spare it idle threads.
unexport PYTHONDONTWRITEBYTECODE
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest
# uv compiles the package while it fetches the rest.
INSTALL := $(BIN)/uv pip install -q --python $(BIN)/python --reinstall-package streamnb
SANITIZED := tests/state/test_store.py tests/connectors/test_scanners.py tests/labels tests/decision tests/features \
	tests/engine/test_order.py tests/engine/test_erase.py tests/engine/test_deferred.py \
	-k 'not (calibrated or sanitiser or kill) and (not test_deferred or soon or faulty or outgrows)'
THREADED := tests/engine/test_threads.py tests/engine/test_deferred.py \
	-k 'test_threads or soon or corrected or faulty or outgrows or scorer or meanwhile'

install: .venv/installed

demo: .venv/usable
	$(BIN)/streamnb demo
	@test -e .venv/installed || printf '\n%s\n' \
		'To start sooner, this build skipped the optimiser. Run `make install` for full speed.'

# These two rebuild only the compiled modules that changed. `quick` does not optimise them.
quick tuned: | .venv/pyvenv.cfg
	STREAMNB_BUILD=$@ $(BIN)/python setup.py -q build_ext --inplace \
		--build-lib build/$@/lib --build-temp build/$@/temp
	cp -pR build/$@/lib/streamnb .

# It is built from the sdist, so nothing left in the checkout gets in. auditwheel fails if the
# wheel needs a library that not every Linux has, and tags it with the oldest glibc that it runs on.
wheel: | $(BIN)/uv
	rm -rf build/wheel
	$(BIN)/uv build -q --python $(BIN)/python --out-dir build/wheel
	$(BIN)/uv tool run -q --from "auditwheel>=6.8" auditwheel repair --patcher none -w dist build/wheel/*.whl

docs: .venv/installed-dev
	$(BIN)/python docs/tools/reference.py
	$(BIN)/mkdocs build

tools:
	.ci/tools

test: .venv/installed-dev
	$(MAKE) --no-print-directory -j 2 lint test-suite $(MORE_TESTS)
	@.ci/tools --check

test-full:
	STREAMNB_TEST_FULL=1 $(MAKE) test MORE_TESTS="test-checked test-sanitized test-threads"

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH=$(BIN):$$PATH cython-lint --max-line-length 120 $(filter %.pyx %.pxd,$(KERNEL))
	$(BIN)/mypy streamnb connectors deploy/broker deploy/compose
	$(BIN)/lint-imports
	$(BIN)/mkdocs build

test-suite: .venv/installed-dev
	$(PYTEST) -n 3 --dist loadgroup

# The model's tests, but for the long streams, on a kernel that checks every index.
test-checked: .venv/installed-dev
	STREAMNB_BUILD=checked $(BIN)/python setup.py -q build --build-lib build/checked/lib --build-temp build/checked/temp
	tar -cf - $$(find streamnb -name '*.so' ! -path '*/model/*') | tar -xf - -C build/checked/lib
	STREAMNB_BUILD=checked PYTHONPATH=build/checked/lib $(PYTEST) -q tests/model -k 'not (tabular_streams or every_stream)'

# The store, the scanners and the rule, under AddressSanitizer and UBSan.
test-sanitized: .venv/installed-dev
	STREAMNB_BUILD=sanitized $(BIN)/python setup.py -q build --build-lib build/sanitized/lib --build-temp build/sanitized/temp
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc STREAMNB_TEST_FULL= STREAMNB_BUILD=sanitized PYTHONPATH=build/sanitized/lib $(PYTEST) -q $(SANITIZED)

# The threads of --threads, under ThreadSanitizer, which needs addresses that are not random.
test-threads: .venv/installed-dev
	STREAMNB_BUILD=threads $(BIN)/python setup.py -q build --build-lib build/threads/lib --build-temp build/threads/temp
	OPENBLAS_NUM_THREADS=1 setarch -R env LD_PRELOAD="$$(gcc -print-file-name=libtsan.so)" TSAN_OPTIONS=halt_on_error=1 \
		STREAMNB_TEST_FULL= STREAMNB_BUILD=threads PYTHONPATH=build/threads/lib $(BIN)/python $(BIN)/pytest -q -s $(THREADED)

kafka:
	@exec $(PYTHON) deploy/broker/broker.py

# `make bench ONLY="events frames"` runs some of them.
bench: .venv/installed-bench
	PYTHONPATH=tests:deploy/broker $(BIN)/python -m benchmarks $(ONLY)

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv

$(BIN)/uv: | .venv/pyvenv.cfg
	$(BIN)/pip install -q "uv>=0.13"

.venv/usable: pyproject.toml $(KERNEL) | $(BIN)/uv
	rm -f .venv/installed
	STREAMNB_BUILD=quick $(INSTALL) -e .
	touch $@

.venv/installed: pyproject.toml $(KERNEL) | $(BIN)/uv
	$(INSTALL) --compile-bytecode -e .
	touch $@ .venv/usable

.venv/installed-dev: pyproject.toml $(KERNEL) | $(BIN)/uv
	$(INSTALL) -e ".[fast,schemas,parquet,spark]" --group dev
	touch $@ .venv/installed .venv/usable

.venv/installed-bench: pyproject.toml $(KERNEL) | $(BIN)/uv
	$(INSTALL) --compile-bytecode -e ".[fast]" --group bench
	touch $@ .venv/installed .venv/usable
