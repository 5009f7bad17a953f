"""For tests of patches: if one leaked, it would fail before it reached a host by name."""

import socket

import pytest


@pytest.fixture(autouse=True)
def only_numeric_loopback(monkeypatch):
    resolve, looked_up = socket.getaddrinfo, []

    def guarded(host, *args, **options):
        if host != "127.0.0.1":
            looked_up.append(host)
            raise socket.gaierror(f"{host} was looked up")
        return resolve(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    yield
    assert not looked_up
