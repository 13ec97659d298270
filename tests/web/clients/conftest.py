import deepl
import pytest

from web_server import KEY, OTHER_KEY, serve, write_model


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("clients") / "model")


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(deepl.http_client, "max_network_retries", 0)


@pytest.fixture(scope="module")
def shared_server(model, tmp_path_factory):
    with serve(model, tmp_path_factory.mktemp("store"), keys=[KEY, OTHER_KEY]) as running:
        yield running


@pytest.fixture
def server(shared_server):
    """Has two keys, and a store that the tests of a module share."""
    shared_server.pool.jobs.clear()
    yield shared_server
    shared_server.pool.open.set()


@pytest.fixture
def client(server):
    return deepl.DeepLClient(KEY, server_url=server.url)
