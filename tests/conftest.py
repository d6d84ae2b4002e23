import os

import numpy as np
import pytest
from hypothesis import settings

from streamrank.core.tables import jit

pytest.register_assert_rewrite("tests.support")

from tests.support.broker import missing_tools, mock_broker, real_broker  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["plain", "compiled"])
def kernels(request, monkeypatch):
    """Run a test with the kernels in each of their modes."""
    jit.expect(jit.PLAIN_ROWS)
    if request.param == "plain":
        for kernel in jit._kernels:
            monkeypatch.setattr(kernel, "run", np.errstate(over="ignore")(kernel.source))


@pytest.fixture(scope="session")
def needs_java():
    if missing := missing_tools():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"a real Kafka broker needs {' and '.join(missing)}"
        )


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """A real broker, or without Java and outside CI, a mock cluster."""
    mock = missing_tools() and not os.environ.get("CI")
    with mock_broker() if mock else real_broker(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture
def real_kafka(needs_java, kafka):
    return kafka
