PYTHON ?= python3
# Programs that some tests need; `make tools` installs them here. Without them, those tests skip.
TOOLS ?= $(HOME)/.cache/contextloop-tools

BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraints constraints.txt
# The tests start hundreds of processes, which would each compile the package again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(BIN):$(TOOLS)/bin:$(PATH)

.PHONY: help demo test lint chaos bench tools schemas constraints vendor

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 14

demo: .venv/.local ## Watch what one worker finds out reach another
	$(BIN)/python -m examples.demo

test: lint ## Lint, then run the tests
	$(BIN)/pytest --numprocesses 3 --dist loadgroup --ignore tests/chaos
	@# Its workers have a short session time-out, so it needs the machine to itself.
	$(BIN)/pytest tests/chaos

lint: .venv/.test ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/.test ## Check exactly-once under seeded faults; pass options in ARGS
	$(BIN)/python -m tests.chaos $(ARGS)

bench: .venv/.test ## Measure speed beside the peers; pass options in ARGS
	$(BIN)/python -m bench $(ARGS)

tools: .venv/.test ## Install the programs that the tests run against (Debian, as root)
	@# The Collector's build takes as long as all the others.
	set -e; bash .ci/tools/otelcol.sh $(TOOLS) & \
	for script in $(filter-out %/otelcol.sh,$(wildcard .ci/tools/*.sh)); do bash $$script $(TOOLS); done; wait $$!

schemas: .venv/.local ## Write schemas/ from the record classes
	$(BIN)/python -m contextloop._wire.catalog schemas

constraints: .venv/bin/uv ## Pin what pyproject.toml asks for
	$(BIN)/uv pip compile --quiet --all-extras --group test --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt pyproject.toml

vendor: ## Fetch the console's JavaScript libraries again, with npm
	bash pipelines/contextloop/_gateway/static/vendor/fetch.sh

.venv/bin/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.local: pyproject.toml constraints.txt | .venv/bin/uv
	$(INSTALL) --editable '.[local]'
	touch $@

.venv/.test: .venv/.local
	$(INSTALL) --editable '.[all]' --group test
	touch $@
