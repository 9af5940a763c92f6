"""Starting, attaching and leaving. Whole sessions run in processes of their own."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import rayising as ri

ROOT = Path(__file__).parents[2]


def bare_environment(home):
    """A user's: none of Ray's settings, and an empty home."""
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY")} | {"HOME": str(home)}


def python(script, home, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", script], env=bare_environment(home), cwd=home, **pipes, **options)


def test_the_settings_of_a_start_and_what_an_interrupted_one_leaves(tmp_path):
    script = """if True:
        import json, os, subprocess, sys
        import rayising as ri
        ri.cluster, ri.read_run
        assert "ray" not in sys.modules
        import ray

        def init(**options):
            from ray._private import ray_constants, services
            seen = dict(os.environ, home=os.listdir(os.environ["HOME"]), ip=services.get_node_ip_address())
            print(json.dumps(seen | options | {"uv": ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV}))
            stray = [sys.executable, "-c", "import time; time.sleep(60)", options["_temp_dir"]]
            strays.append(subprocess.Popen(stray))
            raise KeyboardInterrupt

        ray.init, before, strays = init, dict(os.environ), []
        try:
            ri.cluster().__enter__()
        except KeyboardInterrupt:
            assert dict(os.environ) == before
            assert strays[0].wait() != 0
    """
    out, err = (process := python(script, tmp_path)).communicate(timeout=120)
    assert process.returncode == 0, err
    seen = json.loads(out)
    assert (seen["address"], seen["include_dashboard"], seen["ip"], seen["uv"]) == ("local", False, "127.0.0.1", False)
    assert seen["home"] == ["ray_bootstrap_config.yaml"]
    assert not Path(seen["HOME"]).exists()
    assert seen["RAY_USAGE_STATS_ENABLED"] == seen["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
    assert seen["RAY_USAGE_STATS_REPORT_URL"].startswith("http://127.0.0.1:")
    assert (seen["RAY_AUTH_MODE"], len(seen["RAY_AUTH_TOKEN"])) == ("token", 64)


@pytest.mark.skipif(sys.platform != "linux", reason="reads other processes' sockets")
def test_an_embedded_ray_keeps_to_loopback_and_ctrl_c_leaves_nothing(tmp_path):
    script = """if True:
        import os, time
        os.environ["RAY_AUTH_MODE"] = "disabled"
        import rayising as ri
        from rayising.engine.run import each
        try:
            with ri.cluster(workers=1):
                from ray._raylet import AuthenticationMode, get_authentication_mode
                assert get_authentication_mode() == AuthenticationMode.TOKEN
                print(max(each(lambda _: os.environ["HOME"], 2, "home")), flush=True)
                list(each(lambda _: time.sleep(3600), 9, "units"))
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = python(script, tmp_path, start_new_session=True, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    try:
        assert process.stdout.readline().strip() == str(tmp_path)
        family = [driver := psutil.Process(process.pid), *driver.children(recursive=True)]
        links = [link for member in family for link in member.net_connections()]
        assert {end.ip.removeprefix("::ffff:") for link in links for end in (link.laddr, link.raddr) if end} == {
            "127.0.0.1"
        }
    finally:
        os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=120) == ("interrupted\n", "")
    assert all(left.status() == psutil.STATUS_ZOMBIE for left in psutil.wait_procs(family, timeout=5)[1])
    assert not list(tmp_path.iterdir())


def test_an_actor_takes_on_the_drivers_code(tmp_path):
    script = f"""if True:
        import runpy, tempfile
        tempfile.tempdir = "."
        actor = runpy.run_path({str(ROOT / "rayising/engine/ray/worker.py")!r})
        import rayising
        actor["Actor"]().prepare({{"__init__.py": b"origin = 'the driver'"}}, {{}}, [])
        import rayising
        print(rayising.origin)
    """
    assert python(script, tmp_path).communicate(timeout=120) == ("the driver\n", "")


def test_an_unreachable_cluster_is_an_error():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(ri.ClusterError, match="Cannot reach"), ri.cluster(f"127.0.0.1:{closed.getsockname()[1]}"):
            pass


def test_a_server_that_is_not_ray_is_an_error(monkeypatch):
    monkeypatch.setattr("rayising.engine.ray.session._CONNECT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(ri.ClusterError, match="Cannot reach"), ri.cluster(address):
            pass


@pytest.mark.parametrize("address", ["", "lokal", "127.0.0.1:99999", "http://127.0.0.1:9", 4])
def test_what_is_no_address_is_refused(address):
    with pytest.raises(ri.InputError, match="HOST:PORT"), ri.cluster(address):
        pass


def test_the_running_rays_own_address_is_accepted(on_ray):
    import ray

    with ri.cluster(ray.get_runtime_context().gcs_address.replace("127.0.0.1", "localhost"), 1):
        pass
    assert ray.is_initialized()
