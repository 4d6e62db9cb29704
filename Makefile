PYTHON ?= python3
VENV ?= .venv
# An editable install has no bytecode of its own, and compiling it at every start doubles the time of a small run.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test test-quick test-gpu test-gpu-simulated lint docs reference schema abi install

demo: $(VENV)/.demo
	verifier run specs/

test: install
	python -m pytest -n auto

test-quick: install
	python -m pytest -n auto -m quick

test-gpu: install
	VERIFIER_REQUIRE_GPU=1 python -m pytest -m gpu

# The code for real GPUs, with the simulator as its GPU. This is still not hardware.
test-gpu-simulated: install
	VERIFIER_REQUIRE_GPU=1 verifier simulate --out build/gpu-report -- python -m pytest -n auto -m gpu -k "not examples"

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

docs: install
	sphinx-build -q -W --keep-going -b html docs build/docs

reference: install
	python docs/generate.py

schema: install
	python -m verifier.spec.editor_schema > schemas/spec.schema.json

abi: install
	python -I verifier/simulator/generate_abi.py

install: $(VENV)/.development

BUILT_FROM := pyproject.toml requirements-dev.txt $(wildcard verifier/numerics/engines/*.[ch] verifier/formats/tables/*.cpp)

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: $(BUILT_FROM) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --constraint requirements-dev.txt --editable ".[torch,cuda,triton,scipy]"
	touch $@

$(VENV)/.development: $(BUILT_FROM) | $(VENV)/bin/python
	$(VENV)/bin/python -m pip install --quiet --requirement requirements-dev.txt --editable ".[all]"
	touch $@ $(VENV)/.demo
