import os

import pytest


@pytest.fixture(scope="session", autouse=True)
def _as_root():
    if os.geteuid():
        pytest.exit("Making test hosts needs root.", returncode=2)
