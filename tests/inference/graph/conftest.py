import pytest

import rayising as ri


@pytest.fixture(autouse=True)
def _one_thread():
    with ri.threads(1):
        yield
