import pytest

from desk import Desk
from readerlab import api
from support import small


@pytest.fixture
def desk():
    with Desk() as desk:
        yield desk


@pytest.fixture
def make(tmp_path):
    return lambda **changes: api.stimuli(small(**changes), tmp_path / "study", workers=1)
