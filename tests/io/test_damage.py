"""A part of the benchmark that flips every bit, and uploads that are interrupted."""

import signal
import threading
import time

import pyarrow as pa
import pytest
from pyarrow import fs

from benchmarks import bit_flips
from rayising.engine import remote
from rayising.engine.storage import Location


@pytest.mark.parametrize("kind", bit_flips.KINDS)
def test_a_flipped_bit_never_gives_a_wrong_result(kind, tmp_path):
    assert set(bit_flips.outcomes(*kind(tmp_path), stride=29)) <= bit_flips.allowed(kind)


class Store:
    """A folder that acts as an object store does: it cannot rename. `on_open` runs as an upload begins."""

    def __init__(self, folder, type_name, on_open=lambda: None):
        self.inner = fs.SubTreeFileSystem(str(folder), fs.LocalFileSystem())
        self.type_name = type_name
        self.on_open = on_open

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def move(self, *_):
        raise pa.ArrowNotImplementedError

    def open_output_stream(self, *arguments, **options):
        stream = self.inner.open_output_stream(*arguments, **options)
        self.on_open()
        return stream


def test_an_interrupted_upload_leaves_no_short_object(tmp_path):
    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        time.sleep(0.1)

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Location(Store(tmp_path, "s3", interrupt), "part").write(b"whole")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (tmp_path / "part").read_bytes() == b"whole"


def test_a_store_that_cannot_rename_is_written_all_the_same(tmp_path):
    Location(Store(tmp_path, "abfs"), "run/part").write(b"whole")
    assert {path.name: path.read_bytes() for path in (tmp_path / "run").iterdir()} == {"part": b"whole"}


def test_a_silent_store_is_given_up_once(tmp_path, monkeypatch):
    monkeypatch.setattr(remote, "ANSWER_SECONDS", 0.3)
    monkeypatch.setattr(remote, "_SLOW_SECONDS", 0.2)
    asked = []
    store = Store(tmp_path, "silent")
    store.get_file_info = lambda path: asked.append(path) or time.sleep(2)
    for _ in range(2):
        with pytest.raises(OSError, match="silent storage of bucket has not answered"):
            Location(store, "bucket/part").is_file()
    assert len(asked) == 1
