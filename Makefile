PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --constraint constraints.txt --editable
WITH_S3 := PATH="$(CURDIR)/.venv/seaweedfs/bin:$$PATH"

.PHONY: demo test slow-test lint fault-test cluster-test slurm-test

demo: .venv/installed
	$(BIN)/pupiltune demo --out runs/demo

test: .venv/installed-dev lint
	$(BIN)/pytest -m "not slow"

slow-test: .venv/installed-dev
	$(WITH_S3) $(BIN)/pytest -m slow

# As root, so that it can fill a small disk of its own. See docs/faults.md.
fault-test: .venv/installed-dev
	$(BIN)/pytest --capture=no tests/faults/many.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# These two need root, and Debian or Ubuntu. See docs/cluster.md and docs/slurm.md.
cluster-test: .venv/installed-dev .venv/seaweedfs/bin/weed
	tests/cluster/need.sh curl iproute2 procps openssh-client openssh-server rsync tmux
	$(WITH_S3) $(BIN)/pytest tests/cluster/test_ray_up.py tests/cluster/test_autoscaling.py

slurm-test: .venv/installed-dev
	tests/cluster/need.sh iproute2 procps munge slurm-wlm
	$(BIN)/pytest tests/cluster/test_slurm.py

.venv/seaweedfs/bin/weed: | $(BIN)/pip
	micromamba create --yes --quiet --prefix $(CURDIR)/.venv/seaweedfs --channel conda-forge seaweedfs=4.18

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[dev]'
	touch $@ .venv/installed
