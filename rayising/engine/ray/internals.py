"""Every use of Ray's private names. Ray promises nothing about them, so check each one when Ray is upgraded."""

from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from ray._private import ray_constants, services, worker
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.exceptions import RayError


def loopback_only() -> AbstractContextManager[Any]:
    """Keep listeners on loopback. Ray read this variable when it was imported, which may have been long before."""
    return mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False)


def no_uv_upload() -> AbstractContextManager[Any]:
    """Keep Ray from uploading the working folder under `uv run`. This variable too was read on import."""
    return mock.patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False)


def no_notices() -> AbstractContextManager[Any]:
    """Ray prints its notices, such as a worker's death, to stdout, where a result may be going."""
    return mock.patch.object(worker, "_worker_logs_enabled", False)


def reread_authentication() -> None:
    """Make Ray read RAY_AUTH_MODE and RAY_AUTH_TOKEN anew."""
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()


def short_search_for_node(seconds: int) -> AbstractContextManager[Any]:
    """A driver looks for a node on its own machine, by default for a minute."""
    search = partial(services.get_node_to_connect_for_driver, timeout_seconds=seconds)
    return mock.patch.object(services, "get_node_to_connect_for_driver", search)


def head_answers(seconds: float) -> bool:
    """Ray's public calls wait a minute for a head that is gone."""
    try:
        worker.global_worker.gcs_client.check_alive([], timeout=seconds)  # type: ignore[attr-defined]
    except RayError:
        return False
    return True


def find_cluster() -> str:
    """The address that "auto" stands for. Raises `ConnectionError` if there is none."""
    address: str = services.get_ray_address_from_environment("auto", None)
    return address


def temp_folder_option(folder: Path) -> dict[str, Any]:
    """The keyword that tells `ray.init` where to keep its sockets and logs."""
    return {"_temp_dir": str(folder)}
