PYTHON ?= python3
BIN := .venv/bin
PIP := -m pip --disable-pip-version-check
EXTRAS = $(shell $(PYTHON) -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['optional-dependencies'], sep=',')")

.PHONY: install demo test lint typecheck test-stack bench constraints

install: .venv/.product

demo: .venv/.product
	$(BIN)/cleanstretch demo

test: .venv/.extras
	$(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: .venv/.extras
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo

typecheck: .venv/.extras
	$(BIN)/mypy

test-stack: .venv/.extras
	$(BIN)/python -m tests.stack.parts.provision
	$(BIN)/pytest tests/stack --numprocesses 2 --dist loadfile

bench: .venv/.product
	$(BIN)/python -m benchmarks.speed

# Resolved in an empty environment, so that nothing installed by hand gets pinned.
constraints:
	set -e; scratch=$$(mktemp -d); trap 'rm -r "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/python" $(PIP) install --quiet --no-compile '.[$(EXTRAS)]'; \
	"$$scratch/bin/python" $(PIP) freeze --exclude cleanstretch > "$$scratch/pins"; \
	{ echo '# Written by `make constraints`.'; cat "$$scratch/pins"; } > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing cleanstretch into .venv"
	@$(BIN)/python $(PIP) install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.extras: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing cleanstretch and its extras into .venv"
	@$(BIN)/python $(PIP) install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	@touch $@ .venv/.product
