import pytest

from tests.trying.patches import Patches


@pytest.fixture
def lab(site):
    return Patches(site)
