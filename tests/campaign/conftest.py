import pytest

from .jobs import without_fits


@pytest.fixture
def no_fits(monkeypatch):
    without_fits(monkeypatch)
