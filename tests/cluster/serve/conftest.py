import pytest

import toy


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    return toy.bundle(tmp_path_factory.mktemp("serve") / "model", trained=True)


@pytest.fixture(autouse=True)
def no_keys(monkeypatch):
    monkeypatch.delenv("MANYWAY_API_KEYS", raising=False)
