import pytest

import rayising as ri


@pytest.fixture(autouse=True)
def _one_thread():
    with ri.threads(1):
        yield


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes, and give the path."""

    def save(content, name="data.csv"):
        (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
