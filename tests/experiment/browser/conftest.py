from contextlib import ExitStack

import pytest

from browsing import Tab, chromium
from readerlab import api
from support import small


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser):
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        yield (tab := Tab(context.new_page()))
        assert not tab.errors


@pytest.fixture
def served(tmp_path):
    """Makes a small study with some changes, and serves it to the readers R1 and R2 on a free port."""
    with ExitStack() as servers:

        def serve(**changes):
            study = api.stimuli(small(**changes), tmp_path / "study", workers=1)
            return study, servers.enter_context(api.serve(study, ["R1", "R2"], port=0))

        yield serve
