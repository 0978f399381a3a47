"""Loops that Numba compiles when they are first needed, and caches."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, wraps
from itertools import count
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_is_interpreted = ContextVar("is_interpreted", default=False)
_requests = count()


def kernel(function: Function, reorders: bool = False) -> Function:
    """It must give the same bits compiled as in plain Python, so its floats keep one type."""
    options: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc"} if reorders else False,
    }

    @cache
    def compiled() -> Any:
        import numba

        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # A container may have no folder to write the cache to.
            return numba.njit(**options)(function)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return (function if _is_interpreted.get() else compiled())(*arguments)

    return cast(Function, call)


def summing_kernel(function: Function) -> Function:
    """It may add in any order. In float64, that does not show in a result in float32."""
    return kernel(function, reorders=True)


@contextmanager
def request(is_small: bool) -> Iterator[None]:
    """Numba takes half a second to start, and several to compile on a new machine. Plain Python
    answers one small request sooner, so a process's first runs without it.
    """
    token = _is_interpreted.set(not next(_requests) and is_small and "numba" not in sys.modules)
    try:
        yield
    finally:
        _is_interpreted.reset(token)
