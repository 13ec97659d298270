import pytest

import toy


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    monkeypatch.delenv("MANYWAY_API_KEYS", raising=False)


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Trained, as far as its manifest says, to and from English only."""
    return toy.bundle(tmp_path_factory.mktemp("web") / "model", directions=("en:*", "*:en"))
