import pytest

from fake_pools import Fake
from manyway.errors import UserError
from manyway.spec.serving import ServeSpec
from manyway.web.access import Access

pytestmark = pytest.mark.anyio

ONE, TWO = "first-key-0123456789", "second-key-0123456789"


async def test_without_keys_a_loopback_server_ignores_one(model):
    assert await Fake(model).results("A cat.", key="anything")


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "example.org"])
def test_beyond_loopback_needs_keys(host, monkeypatch):
    with pytest.raises(UserError, match="MANYWAY_API_KEYS"):
        Access(ServeSpec(model="m"), host)
    monkeypatch.setenv("MANYWAY_API_KEYS", ONE)
    assert Access(ServeSpec(model="m"), host).has_keys


async def test_with_keys_only_health_and_the_list_of_languages_are_open(model, monkeypatch):
    monkeypatch.setenv("MANYWAY_API_KEYS", f"{ONE}, {TWO}\n")
    service = Fake(model)
    for key in (None, ONE[:-1], ONE + "0", f"{ONE},{TWO}"):
        assert (await service.post("A cat.", key=key)).status_code == 401
    assert not service.rest.calls
    assert await service.results("A cat.", key=ONE) == await service.results("A cat.", key=TWO)
    paths = (await service.http.get("/openapi.json")).json()["paths"]
    statuses = [
        (path, (await service.http.request(method, path)).status_code)
        for path in paths
        for method in paths[path]
    ]
    assert {path for path, status in statuses if status not in (401, 403)} == {
        "/healthz",
        "/readyz",
        "/languages",
    }


async def test_each_key_has_its_own_rates_which_refill(model, tmp_path):
    keys = tmp_path / "keys.yaml"
    keys.write_text(f"keys:\n- {{key: {ONE}, requests_per_minute: 2}}\n- {{key: {TWO}}}\n")
    now = [0.0]
    service = Fake(model, lambda: now[0], keys_file=str(keys), rates={"characters_per_minute": 60})

    async def status(key, text="A cat."):
        response = await service.post(text, key=key)
        return response.status_code, response.headers.get("Retry-After")

    assert [await status(ONE) for _ in range(3)] == [(200, None), (200, None), (429, "30")]
    assert [await status(TWO, "a" * 40) for _ in range(2)] == [(200, None), (429, "20")]
    assert await status(TWO, "a" * 61) == (400, None)
    now[0] = 30
    assert [await status(ONE), await status(TWO, "a" * 40)] == [(200, None)] * 2


async def test_gateways_share_a_keys_rate(model, monkeypatch):
    monkeypatch.setenv("MANYWAY_API_KEYS", ONE)
    service = Fake(model, gateways=2, rates={"requests_per_minute": 4})
    assert [(await service.post("A cat.", key=ONE)).status_code for _ in range(3)] == [200, 200, 429]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("keys: [{key: hunter2}]", "16 or more"),
        (f"keys: [{{key: {ONE}-hunter2", "not valid YAML"),
        (f"{ONE}-hunter2: 1", "keys: "),
        (f"{ONE}-hunter2", "key: value"),
        ("", "keys"),
    ],
)
def test_a_bad_keys_file_is_named_and_its_keys_are_not(tmp_path, content, cause):
    keys = tmp_path / "keys.yaml"
    keys.write_text(content)
    with pytest.raises(UserError, match=cause) as refusal:
        Access(ServeSpec(model="m", keys_file=str(keys)), "127.0.0.1")
    assert "keys.yaml" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)
