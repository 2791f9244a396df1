VERSION := $(shell cat .python-version)
FITS := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2> /dev/null
# The first that runs and fits: a pyenv shim can stand on the PATH without its Python.
PYTHON ?= $(shell IFS=:; \
	for folder in $$PATH $$(dirname "$$(uv python find $(VERSION) 2> /dev/null || echo /)"); do \
		for name in python$(VERSION) python3; do \
			"$$folder/$$name" $(FITS) && echo "$$folder/$$name" && exit; \
		done; \
	done)
BIN := $(CURDIR)/.venv/bin
INSTALL := "$(BIN)/python" -m pip install --constraint constraints.txt
PYTEST := OMP_NUM_THREADS=1 "$(BIN)/python" -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-slow test-runtimes lint venv

demo: .venv/.installed
	mkdir -p build/demo
	cd build/demo && PATH="$(BIN):$$PATH" sh ../../examples/demo.sh
	@echo "The picture is $(CURDIR)/build/demo/shoes.png"

test: .venv/.installed-dev
	$(PYTEST) -m "not slow and not runtimes"

test-slow: .venv/.installed-dev
	$(PYTEST) -m slow

# OpenVINO stays out of .venv, where it would become every test's back end and hold NumPy back.
# These tests also need Node.js and Chromium.
test-runtimes: .venv/.installed-dev
	$(INSTALL) --quiet --no-deps --upgrade --target build/openvino openvino nncf pydot
	cd tests/runtimes && npm install --ignore-scripts --no-package-lock --no-audit --no-fund
	PYTHONPATH="$(CURDIR)/build/openvino" "$(BIN)/python" -m pytest -m runtimes

lint: .venv/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

venv: .venv/pyvenv.cfg
	@"$(BIN)/python" $(FITS) || { echo ".venv is not of Python $(VERSION): remove it, and run make again." >&2; exit 1; }

.venv/pyvenv.cfg:
	@"$(PYTHON)" $(FITS) || { echo "plugzoo needs Python $(VERSION): get it with 'uv python install $(VERSION)', or from python.org." >&2; exit 1; }
	"$(PYTHON)" -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | venv
	$(INSTALL) --editable .
	touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | venv
	$(INSTALL) --editable '.[dev]'
	touch $@ .venv/.installed
