"""Joining a Ray cluster, or a private Ray, and leaving this process as it was."""

import importlib.util
import logging
import os
import platform
import random
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from optreward.core.cache import cache_root
from optreward.core.errors import InputError, RunError, quote, suggest
from optreward.execution.private_ray import LOOPBACK, QUIET, PrivateRay, environment

PATIENCE = 5  # seconds for an address to answer

KEEPALIVE = {
    "RAY_grpc_client_keepalive_time_ms": "65000",  # Nodes refuse more than one ping a minute.
    "RAY_grpc_client_keepalive_timeout_ms": "30000",
}
"""Left to itself, Ray can wait minutes for the units of a node that has fallen silent."""

_HTTP2_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_HTTP2_SETTINGS = 4  # the type of the frame that a gRPC server sends first


class _Shared:
    """A process has one connection to Ray, which its runs share and the last one closes."""

    lock = threading.Lock()
    users = 0
    stack = ExitStack()


@contextmanager
def connect(where: str, cores: int) -> Iterator[None]:
    """Be connected to `where`. A connection that the process already has is used, and kept."""
    with _Shared.lock:
        if not _Shared.users:
            with ExitStack() as stack:
                _open(stack, where, cores)
                _Shared.stack = stack.pop_all()
        _Shared.users += 1
    try:
        yield
    finally:
        with _Shared.lock:
            _Shared.users -= 1
            if not _Shared.users:
                _Shared.stack.close()


def _address_of(where: str) -> str:
    """Gives "local", "auto", or an address at which a cluster answers."""
    if importlib.util.find_spec("ray") is None:
        raise InputError(
            f"--ray needs Ray, which is not installed. It comes with optreward only where it has "
            f"wheels, and this is Python {platform.python_version()} on {platform.system()} "
            f"{platform.machine()}. Leave --ray out to use this machine's cores, or try "
            "`pip install ray`."
        )
    address = where
    if where == "auto":
        address = os.environ.get("RAY_ADDRESS") or where
    if address.startswith("ray://"):
        source = "--ray" if address == where else "The variable RAY_ADDRESS"
        raise InputError(
            f"{source} is {quote(address)}, an address of Ray Client, which optreward does not "
            "use. Run it on one of the cluster's nodes, with the head's own HOST:PORT (6379 by "
            "default), or submit it as a Ray job with RAY_ADDRESS unset."
        )
    if address not in ("local", "auto"):
        _check(address)
    return address


def _open(stack: ExitStack, where: str, cores: int) -> None:
    address = _address_of(where)
    users_environment = dict(os.environ)
    keepalive = {key: os.environ.get(key, default) for key, default in KEEPALIVE.items()}
    stack.enter_context(environment(keepalive))
    with environment(QUIET), _undisturbed():
        import ray
        from ray._private import services

    if ray.is_initialized():
        joined = ray.get_runtime_context().gcs_address
        if address != "auto" and (address == "local" or _split(address)[1] != _split(joined)[1]):
            raise InputError(
                f"This process is already connected to the Ray at {joined}. Use that one with "
                "ray='auto', or call ray.shutdown() first."
            )
        return
    secrets = {}
    if address == "local":
        private = stack.enter_context(closing(PrivateRay(cores, cache_root(), users_environment)))
        try:
            address = private.address()
            secrets = private.secrets
        except ConnectionError as error:
            raise RunError(f"A private Ray did not start: {error}") from None
    elif address == "auto":
        try:
            address = services.get_ray_address_from_environment("auto", None)
        except ConnectionError:
            raise InputError(
                "--ray auto found no running cluster. Give its address, or use --ray local."
            ) from None
        _check(address)
    _join(stack, address, secrets)


def _join(stack: ExitStack, address: str, secrets: dict[str, str]) -> None:
    import ray
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # Ray caches the token, and whether to stay on loopback, for the life of the process.
    stack.callback(AuthenticationTokenLoader.instance().reset_cache)
    AuthenticationTokenLoader.instance().reset_cache()
    if secrets:
        stack.callback(
            setattr, ray_constants, "ENABLE_RAY_CLUSTER", ray_constants.ENABLE_RAY_CLUSTER
        )
        ray_constants.ENABLE_RAY_CLUSTER = False
        stack.enter_context(environment(LOOPBACK))
    stack.enter_context(environment(QUIET | secrets))
    stack.callback(_leave, ray)
    try:
        with _undisturbed():
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"Cannot join the Ray cluster at {address}: {cause}") from None


def _leave(ray: Any) -> None:
    with _undisturbed():
        ray.shutdown()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Ray draws from the global generator and replaces the handler of SIGTERM."""
    state = random.getstate()
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        random.setstate(state)
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)


def _split(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    mend = suggest(address, ["local", "auto", "HOST:PORT"])
    raise InputError(f"--ray {quote(address)} is not an address. {mend}")


def answers(address: str) -> bool:
    """Whether a gRPC server is there. Ray itself would retry for minutes."""
    try:
        with socket.create_connection(_split(address), PATIENCE) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() in ("1", "true"):
                return True
            connection.sendall(_HTTP2_GREETING)
            with connection.makefile("rb") as answer:
                return answer.read(4)[3:] == bytes([_HTTP2_SETTINGS])
    except OSError:
        return False


def _check(address: str) -> None:
    if not answers(address):
        raise InputError(
            f"No Ray cluster answers at {address}. Give the address that `ray start --head` "
            "printed, or use --ray local."
        )
