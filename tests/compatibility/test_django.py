"""Django's own Redis cache, unmodified."""

import asyncio
import itertools

import pytest
from django import setup
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import cache
from django.http import HttpResponse
from django.test import RequestFactory, override_settings
from django.views.decorators.cache import cache_page

from tests.support.waiting import eventually


@pytest.fixture(autouse=True)
def configured(url):
    if not settings.configured:
        settings.configure(SECRET_KEY="for tests", ALLOWED_HOSTS=["testserver"])
        setup()
    backend = {"BACKEND": "django.core.cache.backends.redis.RedisCache", "LOCATION": url}
    with override_settings(CACHES={"default": backend}):
        yield


def test_the_cache_keeps_values_pages_and_sessions():
    assert cache.add("user", {"name": "安"})
    assert not cache.add("user", "another")
    assert cache.get("user") == {"name": "安"}
    assert cache.get_or_set("visits", 1, timeout=None) == 1
    assert (cache.incr("visits", 10), cache.decr("visits")) == (11, 10)
    assert cache.set_many({"a": 1.5, "b": None}) == []
    assert cache.get_many(["a", "b", "c"]) == {"a": 1.5, "b": None}
    cache.delete_many(["a", "b"])
    assert asyncio.run(cache.aget("a", "gone")) == "gone"
    assert cache.touch("visits", 1)
    eventually(lambda: not cache.has_key("visits"))

    numbers = itertools.count()
    view = cache_page(600)(lambda request: HttpResponse(str(next(numbers))))
    pages = [view(RequestFactory().get(path)).content for path in ("/a", "/b", "/a")]
    assert pages == [b"0", b"1", b"0"]

    session = SessionStore()
    session["basket"] = [3, 4]
    session.create()
    assert SessionStore(session.session_key)["basket"] == [3, 4]

    cache.clear()
    assert cache.get("user") is None
