PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

# The tests start many Pythons, and each would compile the whole product again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick lint

demo: $(VENV)/.installed
	@$(BIN)/kernelwatch demo
	@printf '\nFirst put kernelwatch on your PATH:  . $(BIN)/activate\n'

test: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal

test-quick: $(VENV)/.installed-test
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal -m "not slow"

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Kernelwatch needs Python 3.11 or newer: make PYTHON=/path/to/python"; exit 2; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) --editable '.[$*]'
	@touch $@ $(VENV)/.installed
