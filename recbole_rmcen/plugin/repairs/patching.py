"""Ways to change another library's behaviour for no longer than needed."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType, SimpleNamespace
from typing import Any

from wrapt import wrap_function_wrapper


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


@contextmanager
def stand_in(name: str, module: Any) -> Iterator[None]:
    original = sys.modules.get(name)
    sys.modules[name] = module
    try:
        yield
    finally:
        del sys.modules[name]
        if original is not None:
            sys.modules[name] = original


def if_absent(name: str, **functions: Callable[..., Any]) -> Any:
    """A context in which a module that is not installed has these functions."""
    return nullcontext() if find_spec(name) else stand_in(name, SimpleNamespace(**functions))


def during(owner: object, name: str, context: Callable[[], Any]) -> None:
    """Run every call of `owner.name` inside `context()`."""

    def call(wrapped: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        with context():
            return wrapped(*args, **kwargs)

    wrap_function_wrapper(owner, name, call)


class GuardedImports:
    """A module finder that runs the import of some modules inside a context of their own."""

    def __init__(self, guards: dict[str, Callable[[], Any]]) -> None:
        self.guards = guards

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.guards else None
        if spec:
            during(spec.loader, "exec_module", self.guards[name])
        return spec
