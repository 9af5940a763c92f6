"""CPU quotas, forks and signals."""

import os
import signal
import subprocess
import sys

import pytest

import rayising as ri
from rayising.engine import cores
from rayising.engine.run import each


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/pod/box", {"pod/cpu.max": "50000 100000", "pod/box/cpu.max": "400000 100000"}, 1),
        ("3:cpu,cpuacct:/elsewhere", {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
    ],
)
def test_a_quota_caps_the_cores(tmp_path, monkeypatch, membership, files, expected):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(cores, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cores, "_CGROUPS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert cores.n_cores() == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_child_forked_inside_threads_has_threads_of_its_own():
    def total():
        return sum(each(int, 50, "units", most=1))

    with ri.threads(2):
        expected = total()
        if (child := os.fork()) == 0:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os._exit(total() != expected)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "deaf",
    [
        "hashlib.pbkdf2_hmac('sha256', b'', b'', 10**9)",
        "type('Swallows', (), {'__del__': lambda _: time.sleep(60)})(); time.sleep(60)",
    ],
    ids=["compiled code", "a lost KeyboardInterrupt"],
)
def test_ctrl_c_ends_a_command_that_does_not_listen(deaf):
    script = f"""if True:
        import hashlib, signal, sys, threading, time
        from rayising.cli import interrupts, main
        interrupts.GRACE_SECONDS = {0.2 if "hashlib" in deaf else 60}
        signal.signal(signal.SIGINT, signal.default_int_handler)

        @main.rayising.command()
        def wait():
            threading.Timer(0.2, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
            {deaf}

        sys.argv = ["rayising", "wait"]
        main.main()
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=40)
    assert (done.returncode, done.stderr.strip()) == (1, "Interrupted.")
