import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import rayising as ri

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's files, which are not part of the project."""
    if "RAYISING_TEST_DATA" not in os.environ:
        pytest.skip("RAYISING_TEST_DATA is not set")
    return Path(os.environ["RAYISING_TEST_DATA"])


@pytest.fixture(scope="session")
def _ray():
    """One embedded Ray for the whole run. Later `ri.cluster` blocks find it running and leave it so."""
    with ri.cluster("local", workers=1), ri.threads():
        yield


@pytest.fixture
def on_ray(_ray):
    """`with on_ray(2): ...` runs on that many actors of the shared Ray."""
    return lambda workers=2: ri.cluster("local", workers=workers)


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command in this process, and return (status, stdout, stderr)."""
    from rayising.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["rayising", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capsys.readouterr())

    return run
