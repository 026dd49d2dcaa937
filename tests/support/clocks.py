"""Letting time pass for one module."""

from datetime import datetime


def set_clock(monkeypatch, module, moment):
    class Stopped(datetime):
        @classmethod
        def now(cls, tz=None):
            return moment

    monkeypatch.setattr(f"{module}.datetime", Stopped)
