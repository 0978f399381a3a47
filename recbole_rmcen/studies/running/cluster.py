"""A Dask or Ray cluster, as a backend of joblib."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend

from recbole_rmcen.core.errors import UserError


@contextmanager
def connected(address: str | None) -> Iterator[Any]:
    """Gives joblib's backend if it is a cluster: that of `address`, or the caller's own."""
    with ExitStack() as held:
        if address is not None:
            name = "ray" if address.startswith("ray://") else "dask"
            try:
                held.enter_context(_ray(address) if name == "ray" else _dask(address))
            except ImportError as error:
                package = "ray[client]" if name == "ray" else "dask[distributed]"
                raise UserError(f"The cluster needs {package}, which fails: {error}") from error
            except (OSError, ValueError) as error:
                raise UserError(
                    f"Cannot reach a cluster at {address!r}: {error}. Give a Dask scheduler as "
                    "tcp://HOST:8786, or Ray as ray://HOST:10001."
                ) from error
            held.enter_context(parallel_config(backend=name))
        backend = get_active_backend()[0]
        yield None if type(backend).__module__ == "joblib._parallel_backends" else backend


def _dask(address: str) -> Any:
    from distributed import Client

    return Client(address)


def _ray(address: str) -> Any:
    import ray
    from ray.util.joblib import register_ray

    register_ray()
    return ray.init(address)
