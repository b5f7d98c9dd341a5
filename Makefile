PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check

$(BIN)/cronctl: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q cronctl
	touch $@

demo: $(BIN)/cronctl
	$(BIN)/cronctl inventory examples/nestjs

test: $(BIN)/cronctl
	$(BIN)/pytest --numprocesses auto --quiet

check: $(BIN)/cronctl
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
