# Each target does its own set-up. docs/development.md describes them.

VENV ?= .venv
BIN := $(VENV)/bin
PYTHON ?= $(shell for python in python3 python3.13 python3.12 python3.11; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# A file's tests stay together, since they share fixtures. The workers have a core each.
WORKERS ?= 2
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest \
	-n $(WORKERS) --dist loadfile --no-loadscope-reorder

.PHONY: demo check test faults bench lint format install servers constraints

demo: install
	$(BIN)/ctm-stream demo $(ARGS)

check: lint
	$(PYTEST) -m "not server" $(ARGS)

test: $(VENV)/installed-dev servers
	$(PYTEST) $(ARGS)

faults: $(VENV)/installed-dev servers
	OMP_NUM_THREADS=1 $(BIN)/python -m faults $(ARGS)

bench: $(VENV)/installed-dev servers
	sh benchmarks/run.sh $(BIN)/python $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@# mypy names a package after its folder, and services/ is installed as ctm_services.
	@mkdir -p .mypy_cache/names && ln -sfn ../../services .mypy_cache/names/ctm_services
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(VENV)/installed-dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

install: $(VENV)/installed

servers: $(VENV)/installed-dev
	@sh deploy/local/install.sh
	@$(BIN)/python -m deploy.local --fetch || echo "The tests that need Kafka will skip."

# One set of pins for every supported Python. Pins that still fit stay, unless ARGS=--upgrade.
constraints: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip compile pyproject.toml --quiet --all-extras --universal --python-version 3.11 \
		--fork-strategy fewest --no-header --no-annotate --output-file constraints.txt $(ARGS)

$(BIN)/pip:
	$(if $(PYTHON),,$(error Python 3.11 or later is needed. Name it with PYTHON=/path/to/python))
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing ctm-stream into $(VENV)."
	$(INSTALL) -e .
	@touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing ctm-stream and its development tools into $(VENV)."
	$(INSTALL) -e '.[dev]'
	@touch $@ $(VENV)/installed
