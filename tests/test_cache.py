"""The shared LRU cache."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from leafsim.cache import Cache, IdentityKey

TIMEOUT_SECONDS = 10


class Value:
    """An object that supports weak references."""


def test_get_or_compute_recomputes_only_for_a_new_version():
    cache = Cache()
    first = cache.get_or_compute("key", {"unhashable": [1]}, Value)
    assert cache.get_or_compute("key", {"unhashable": [1]}, Value) is first
    assert cache.get_or_compute("key", {"unhashable": [2]}, Value) is not first


def test_get_or_compute_releases_the_outdated_value_before_computing():
    cache = Cache()
    reference = weakref.ref(cache.get_or_compute("key", 1, Value))
    assert reference() is not None
    assert cache.get_or_compute("key", 2, reference) is None


def test_get_or_compute_does_not_cache_an_exception():
    cache = Cache()
    with pytest.raises(ZeroDivisionError):
        cache.get_or_compute("key", 1, lambda: 1 / 0)
    assert cache.get_or_compute("key", 1, lambda: "retried") == "retried"


@pytest.mark.parametrize(("second_version", "expected"), [(1, "slow"), (2, "fast")])
def test_get_or_compute_concurrent_call_shares_or_supersedes(second_version, expected):
    cache, started, released = Cache(), threading.Event(), threading.Event()

    def compute_slowly():
        started.set()
        assert released.wait(TIMEOUT_SECONDS)
        return "slow"

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(cache.get_or_compute, "key", 1, compute_slowly)
        assert started.wait(TIMEOUT_SECONDS)
        second = pool.submit(cache.get_or_compute, "key", second_version, lambda: "fast")
        if second_version != 1:
            second.result(TIMEOUT_SECONDS)  # another version does not wait for the first
        released.set()
    assert (first.result(), second.result(), cache.get("key")) == ("slow", expected, expected)


def test_put_evicts_the_least_recently_used_key():
    cache = Cache(max_size=2)
    cache.put("a", 1)
    cache.put("b", 2)
    cache.get("a")
    cache.put("c", 3)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]


def test_discard_removes_only_its_key():
    cache = Cache()
    cache.put("a", 1)
    cache.put("b", 2)
    cache.discard("a")
    cache.discard("absent")
    assert [cache.get(key) for key in "ab"] == [None, 2]


def test_identity_key_does_not_match_a_reused_address():
    cache = Cache()
    results = [cache.get_or_compute("key", IdentityKey([]), lambda index=index: index) for index in range(20)]
    assert results == list(range(20))
    target = []
    assert IdentityKey(target) == IdentityKey(target)
