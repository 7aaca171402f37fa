"""Intercept calls to a built-in function, only during imports and warm-ups."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Spy:
    """Stands in for a built-in function. A module may keep it, so it behaves like the original.

    Unlike a Python function, it does not become a method in a class, and it can be pickled.
    """

    def __init__(self, original: Any, module: Any) -> None:
        self.__wrapped__ = original
        self.__name__ = self.__qualname__ = original.__name__
        self.__doc__ = original.__doc__
        self.places = [(module, self.__name__)]  # Each is an owner, and its name for the function.
        self._listen(None)

    @contextmanager
    def watching(self, listener: Callable[..., None]) -> Iterator[None]:
        """`listener` gets the arguments of each call, before the call is made."""
        self._listen(listener)
        self._replace(self.__wrapped__, self)
        try:
            yield
        finally:
            self._listen(None)
            self._replace(self, self.__wrapped__)

    def _replace(self, old: object, new: object) -> None:
        for owner, name in self.places:
            if getattr(owner, name, None) is old:  # The variant's own replacement stays.
                setattr(owner, name, new)

    def _listen(self, listener: Callable[..., None] | None) -> None:
        """With no listener, a call goes straight to the original, and runs no Python code."""
        original = self.__wrapped__

        def call(*arguments: Any, **options: Any) -> Any:
            assert listener
            listener(*arguments, **options)
            return original(*arguments, **options)

        members = {"__call__": staticmethod(call if listener else original)}
        self.__class__ = type("Spy", (Spy,), members)

    def __eq__(self, other: object) -> bool:
        """Libraries ask `os.open in os.supports_dir_fd`."""
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        from pkgutil import resolve_name

        return resolve_name, (f"{self.places[0][0].__name__}:{self.__name__}",)
