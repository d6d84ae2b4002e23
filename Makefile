# Each target sets up what it needs. PYTHON must be 3.11 or later.
PYTHON ?= python3

.PHONY: demo test kills flink lint bench

demo: .venv/with-
	.venv/bin/streamrank demo

test: .venv/with-test
	.venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

# The tests kill a server a few times. This does so 200 times; SEED picks other moments.
kills: .venv/with-test
	KILLS=200 .venv/bin/pytest -s tests/test_kills.py -k killed

# The Flink job on a real cluster, with a kill and a rescale. It fetches about 350 MB once.
flink: .venv/with-test
	FLINK_VOTES=$${FLINK_VOTES:-20000} .venv/bin/pytest -m flink tests/test_flink_cluster.py $(ARGS)

lint: .venv/with-lint
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict
	.venv/bin/lint-imports

# Its own environment, since Arrow starts more slowly beside the tests' pandas.
bench: .venv-bench/with-bench
	.venv-bench/bin/python -m benchmarks $(ARGS)

.venv/with- .venv/with-test .venv/with-lint .venv-bench/with-bench: pyproject.toml
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --editable '.$(patsubst %,[%],$(@F:with-%=%))'
	touch $@
