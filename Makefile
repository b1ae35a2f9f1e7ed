PYTHON ?= python3
PYTHON310 ?= python3.10
BIN := .venv/bin

.PHONY: demo test bench check-install lock

demo: .venv/run.installed
	$(BIN)/python examples/ronin_fused.py $(RECORDING)

test: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/pytest

bench: .venv/bench.installed
	$(BIN)/python -m benchmarks.speed
	$(BIN)/python -m benchmarks.memory
	$(BIN)/python -m benchmarks.prior_step
	$(BIN)/python benchmarks/reading.py
	$(BIN)/python benchmarks/training_speed.py

check-install:
	$(PYTHON) scripts/check_install.py --python310 $(PYTHON310)

# Each lock holds the one before it: run, dev, bench.
.venv/%.installed: requirements/%.txt pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --requirement $< --editable .
	touch $@

# Needs uv. Torch's GPU libraries are left out, so that whichever build pip finds brings its own.
LOCK := uv pip compile --quiet --universal --python-version 3.10 --no-header --no-annotate
WITHOUT_GPU := grep -vE '^(nvidia-|cuda-|triton)'
EXTRAS := pyproject.toml --all-extras requirements/dev.in
lock:
	$(LOCK) $(EXTRAS) requirements/bench.in | $(WITHOUT_GPU) > requirements/bench.txt
	$(LOCK) $(EXTRAS) --constraint requirements/bench.txt | $(WITHOUT_GPU) > requirements/dev.txt
	$(LOCK) pyproject.toml --constraint requirements/bench.txt > requirements/run.txt
