"""A thread-safe LRU cache, for results that `functools` cannot key or invalidate."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any


class IdentityKey:
    """A cache version that equals another only if both wrap the same object.

    It holds a reference to the object, so unlike `id(target)` it cannot match a later object at the same address.
    """

    __slots__ = ("_target",)

    def __init__(self, target: object) -> None:
        self._target = target

    def __eq__(self, other: object) -> bool:
        return isinstance(other, IdentityKey) and other._target is self._target


@dataclass
class _Entry:
    version: object
    value: Any = None
    has_value: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)


class Cache:
    """One value per key. Beyond `max_size` keys, the least recently used is evicted."""

    def __init__(self, max_size: int | None = None) -> None:
        self._max_size = max_size
        self._entries: OrderedDict[Hashable, _Entry] = OrderedDict()
        self._lock = threading.Lock()

    def get_or_compute[T](self, key: Hashable, version: object, compute: Callable[[], T]) -> T:
        """Return the value of `key`, calling `compute` unless it was cached with an equal `version`.

        `version` need not be hashable. An outdated value is released before `compute` runs, so that two large values
        are never held at once. Concurrent callers with the same key and version share one computation, and a
        computation that was superseded while it ran is not cached. Exceptions are not cached.
        """
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.version != version:
                entry = _Entry(version)
            self._store_entry(key, entry)
        with entry.lock:
            if not entry.has_value:
                entry.value = compute()
                entry.has_value = True
            return entry.value

    def get(self, key: Hashable) -> Any:
        """Return the value of `key`, or None if it has none."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key].value

    def put(self, key: Hashable, value: object) -> None:
        """Store `value` under `key`, replacing any earlier value."""
        with self._lock:
            self._store_entry(key, _Entry(None, value, has_value=True))

    def discard(self, key: Hashable) -> None:
        """Remove `key` if it is present."""
        with self._lock:
            self._entries.pop(key, None)

    def _store_entry(self, key: Hashable, entry: _Entry) -> None:
        self._entries[key] = entry
        self._entries.move_to_end(key)
        if self._max_size is not None and len(self._entries) > self._max_size:
            self._entries.popitem(last=False)
