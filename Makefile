# Each target first sets up .venv with what it needs. ROS is not needed: its wheels are installed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# INPUT reaches the command through the environment, so neither make nor the shell expands it.
override ROADSEG_INPUT := $(value INPUT)
export ROADSEG_INPUT
unexport INPUT
MAKEOVERRIDES :=

# A sourced ROS, or another venv's ROS wheels, must not mix with the wheels in .venv.
unexport PYTHONPATH AMENT_PREFIX_PATH LD_LIBRARY_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE
unexport RMW_IMPLEMENTATION

extras = $(addprefix $(VENV)/.extra-,$(1))

.PHONY: help demo test test-install lint models accuracy own-site extras
.NOTPARALLEL:

help:
	@echo 'make demo [INPUT=...]  run both nodes on a rendered drive, or on a video, folder or bag'
	@echo 'make test              run the tests; ROADSEG_DATA adds those on real frames'
	@echo 'make test-install      follow the ROS steps on the libraries of Ubuntu 22.04 and 24.04'
	@echo 'make lint              run ruff and mypy'
	@echo 'make extras            install the dense CRF (needs a C++ compiler) and the teacher'
	@echo 'make models            rebuild the bundled models from ROADSEG_DATA'
	@echo 'make accuracy          measure the accuracy tables on ROADSEG_DATA'
	@echo 'make own-site          measure what a few labelled frames give, on ROADSEG_DATA'

demo: $(call extras,ros)
	"$(BIN)/roadseg" demo $(if $(ROADSEG_INPUT),-- "$$ROADSEG_INPUT")

test: $(call extras,ros dev)
	"$(BIN)/python" -m pytest

test-install: $(call extras,ros dev)
	"$(BIN)/python" -m pytest -m ubuntu test/install

lint: $(call extras,ros dev)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

extras: $(call extras,crf teacher)

models: $(call extras,network)
	"$(BIN)/python" -m benchmarks.build_models

own-site: extras
	"$(BIN)/python" -m benchmarks.own_site

accuracy: extras
	"$(BIN)/python" -m benchmarks.accuracy
	"$(BIN)/python" -m benchmarks.adapting

$(BIN)/pip:
	@"$(PYTHON)" -c 'import sys; sys.exit(not (3, 10) <= sys.version_info < (3, 13) and \
	"The ROS wheels need Python 3.10 to 3.12; try: make PYTHON=python3.12 ...")'
	"$(PYTHON)" -m venv "$(VENV)"

$(VENV)/.extra-%: setup.py constraints.txt | $(BIN)/pip
	@[ $* != ros ] || [ "$$(uname -m)" = x86_64 ] || \
	{ echo 'The ROS wheels need x86-64; on Arm, use a workspace: docs/install.md' >&2; exit 1; }
	"$(BIN)/pip" install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch "$@"
