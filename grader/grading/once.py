"""Keeps what is costly to find out, so that of many threads that need it just one does the work."""

import collections
import threading
import weakref
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

T = TypeVar("T")


class Store(Protocol[T]):
    def get(self, key: str, /) -> T | None: ...

    def __setitem__(self, key: str, value: T, /) -> None: ...


class Once(Generic[T]):
    """Without a `store`, the values stay in memory."""

    def __init__(self, store: Store[T] | None = None) -> None:
        self._store: Store[T] = _Recent() if store is None else store
        self._locks: weakref.WeakValueDictionary[str, threading.Lock] = weakref.WeakValueDictionary()
        self._guard = threading.Lock()

    def get(self, key: str, make: Callable[[], T], worth_keeping: Callable[[T], bool] = lambda _: True) -> T:
        with self._guard:
            lock = self._locks.setdefault(key, threading.Lock())
        with lock:
            if (kept := self._store.get(key)) is not None:
                return kept
            value = make()
            if worth_keeping(value):
                self._store[key] = value
        return value


class _Recent(Generic[T]):
    """Forgets what has gone unused the longest, so that a worker's memory stays bounded."""

    SIZE = 4096

    def __init__(self) -> None:
        self._values: collections.OrderedDict[str, T] = collections.OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: str) -> T | None:
        with self._lock:
            if key in self._values:
                self._values.move_to_end(key)
            return self._values.get(key)

    def __setitem__(self, key: str, value: T) -> None:
        with self._lock:
            self._values[key] = value
            if len(self._values) > self.SIZE:
                self._values.popitem(last=False)
