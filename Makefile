PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check docs

demo: $(BIN)/cronctl
	$(BIN)/python -m inventory.tour

test: $(BIN)/cronctl
	$(BIN)/pytest --numprocesses auto --quiet

check: $(BIN)/cronctl
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/cronctl lint
	$(BIN)/cronctl role check
	$(BIN)/cronctl lint examples/nestjs

docs: $(BIN)/cronctl
	$(BIN)/python .ci/reference.py > docs/commands.md
	$(BIN)/cronctl inventory --write
	$(BIN)/cronctl inventory examples/nestjs --write

$(BIN)/cronctl: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q cronctl
	touch $@
