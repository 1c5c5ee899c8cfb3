# Every target sets up what it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin
# Copies of the public datasets, named as in reproduction/copies.py. Any other is downloaded.
DATA ?= $(firstword $(wildcard ../shared/data) data)

.PHONY: demo paper test lowest bounds lint bench reference diversity gowalla lock
.NOTPARALLEL:

# The paper's grid on synthetic ratings. It starts afresh, so it also works after an upgrade.
demo: .venv/.kpn
	$(BIN)/kpn run demo --overwrite
	$(BIN)/kpn report results/demo

# Downloads the three datasets. If one can't be had, the others are still reported.
paper: .venv/.kpn
	$(BIN)/kpn run configs/paper.yaml; status=$$?; \
	if [ -f results/paper/metrics.csv ]; then $(BIN)/kpn report results/paper || exit; fi; \
	exit $$status

# make test TESTS="tests/config -x"
test: .venv/.tools
	$(BIN)/pytest -n 2 $(TESTS)

# The tests on the lowest versions that pyproject.toml allows. For all: make lowest TESTS=tests
# By default: reading, every model's results, stored data, the server, and a report with its figures.
LOWEST_TESTS := tests/config tests/data tests/test_golden.py tests/test_api.py tests/stored \
	tests/serving/test_file.py tests/server/test_guards.py tests/report/test_choice.py
lowest: .venv-lowest/.kpn
	.venv-lowest/bin/pytest -n 2 $(or $(TESTS),$(LOWEST_TESTS))

# The kernels' tests, with array indices checked.
bounds: .venv/.tools
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 tests/models tests/metrics

lint: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: .venv/.tools .venv-peers/.peers
	$(BIN)/python -m benchmarks --data $(DATA) $(BENCH)

reference: .venv/.tools
	$(BIN)/python -m reproduction --data $(DATA)

diversity: .venv/.tools
	$(BIN)/python -m reproduction.diversity $(DATA)

# make gowalla JOBS=RP3beta
gowalla: .venv/.tools
	$(BIN)/python -m reproduction.gowalla $(DATA) $(JOBS)

# Keeps the locked versions that still fit. Delete a line of the lock to upgrade that package.
lock: | .venv/bin/uv
	$(BIN)/uv pip compile pyproject.toml --extra cluster --group dev --universal \
		--python-version 3.11 --no-header --no-annotate --quiet --output-file requirements-dev.lock

%/pyvenv.cfg:
	$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("kpn needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

.venv/.kpn: pyproject.toml requirements-dev.lock | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.lock --editable .
	touch $@

.venv/.tools: .venv/.kpn
	$(BIN)/python -m pip install --quiet --no-deps --requirement requirements-dev.lock
	touch $@

# What only the tests need comes second, at its locked version, and may change none of the first.
.venv-lowest/.kpn: pyproject.toml requirements-dev.lock | .venv/bin/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) --resolution lowest-direct --only-binary :all: \
		--all-extras --requirement pyproject.toml
	$(BIN)/uv pip freeze --quiet --python $(@D) > $(@D)/lowest.txt
	awk -F == '!seen[$$1]++' $(@D)/lowest.txt requirements-dev.lock > $(@D)/versions.txt
	$(BIN)/uv pip install --quiet --python $(@D) --constraint $(@D)/versions.txt \
		--group dev --editable . pip
	touch $@

.venv-peers/.peers: benchmarks/peers.lock | .venv-peers/pyvenv.cfg
	$(BIN)/python -m pip --python .venv-peers install --quiet --requirement $<
	touch $@

.venv/bin/uv: | .venv/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --constraint requirements-dev.lock uv
