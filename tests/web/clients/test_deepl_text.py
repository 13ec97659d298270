import io

import deepl
import pytest

from manyway.web.deepl.languages import name_of
from web_server import KEY, OTHER_KEY, serve, write_model

AUTH = {"Authorization": f"DeepL-Auth-Key {KEY}"}


def test_the_official_client_translates(client):
    one = client.translate_text("Der Hund läuft.", target_lang="EN-US")
    assert (one.text, one.detected_source_lang, one.billed_characters) == ("en Der Hund läuft.", "DE", 15)
    many = client.translate_text(["A cat.", "", "  ", "A dog."], source_lang="en", target_lang="de")
    assert [each.text for each in many] == ["de A cat.", "", "  ", "de A dog."]


def test_every_listed_language_can_be_used(client):
    sources, targets = client.get_source_languages(), client.get_target_languages()
    assert [each.code for each in sources] == ["AR", "DE", "EN", "FR", "NB", "PT", "ZH", "ZH-HANT"]
    written = {
        each.code: client.translate_text("Go.", source_lang="DE", target_lang=each).text.split()[0]
        for each in targets
        if each.code not in ("AR", "DE")
    }
    assert written == {
        **{"EN-GB": "en", "EN-US": "en", "FR": "fr", "NB": "no", "NO": "no", "PT-BR": "pt-BR"},
        **{"ZH": "zh-Hans", "ZH-HANS": "zh-Hans", "ZH-HANT": "zh-Hant"},
    }
    for each in sources:
        assert (
            client.translate_text("Go.", source_lang=each, target_lang="DE").detected_source_lang == each.code
        )
    assert {each.supports_formality for each in targets} == {False}


def test_formality_is_a_sentence_tag(tmp_path, client, server):
    languages = {"source_lang": "EN", "target_lang": "DE"}
    client.translate_text("Go.", formality="prefer_less", **languages)
    assert [job.tags for job in server.pool.jobs] == [()]
    with serve(write_model(tmp_path / "model", ("formal", "informal")), tmp_path / "store") as tagged:
        client = deepl.DeepLClient(KEY, server_url=tagged.url)
        assert {each.supports_formality for each in client.get_target_languages()} == {True}
        for formality in ("more", "prefer_less", "default"):
            client.translate_text("Go.", formality=formality, **languages)
        client.translate_document(b"Go.", io.BytesIO(), filename="a.txt", formality="less", **languages)
    assert [job.tags for job in tagged.pool.jobs] == [("formal",), ("informal",), (), ("informal",)]


def test_names():
    names = [name_of(tag) for tag in ("DE", "pt-BR", "ZH-HANT", "qaa")]
    assert names == ["German", "Portuguese (Brazil)", "Chinese (Traditional)", "qaa"]


@pytest.mark.parametrize(
    ("split", "sentences"),
    [
        (None, ["One dog", "runs.", "Two cats."]),
        ("1", ["One dog", "runs.", "Two cats."]),
        ("nonewlines", ["One dog runs.", "Two cats."]),
        ("0", ["One dog runs. Two cats."]),
    ],
)
def test_splitting(client, server, split, sentences):
    client.translate_text(
        "One dog\nruns. Two cats.", source_lang="EN", target_lang="DE", split_sentences=split
    )
    assert [job.text for job in server.pool.jobs] == sentences


def test_html_is_one_sentence_with_the_same_tags(client, server):
    text = "<p>A <b>red</b>\n car &amp; a bus.<code>x=1</code></p><script>let a</script>"
    result = client.translate_text(text, source_lang="EN", target_lang="DE", tag_handling="html")
    assert result.text == "<p>de A <b>red</b> car &amp; a bus.<code>x=1</code></p><script>let a</script>"
    assert server.pool.jobs[0].text.startswith("A red car & a bus.")


def test_xml_options(client):
    result = client.translate_text(
        "<doc><par>A dog.</par><keep>A cat.</keep></doc>",
        source_lang="EN",
        target_lang="DE",
        tag_handling="xml",
        splitting_tags=["par"],
        ignore_tags="keep,other",
    )
    assert result.text == "<doc><par>de A dog.</par><keep>A cat.</keep></doc>"


@pytest.mark.parametrize("body", ["json", "data"])
def test_weblate(server, body):
    listed = server.http.get("/v2/languages", params={"type": "target"}, headers=AUTH).json()
    assert {"language": "DE", "name": "German", "supports_formality": False} in listed
    texts = ['Hallo <x id="6"></x>, es gibt <x id="20"></x> Äpfel &amp; Birnen.\nBis bald.', "1 &lt; 2"]
    fields = {"source_lang": "DE", "target_lang": "EN", "formality": "default", "tag_handling": "xml"}
    fields |= {
        "text": texts,
        "ignore_tags": ["x"],
        "context": "A shop",
        "model_type": "prefer_quality_optimized",
    }
    answer = server.http.post("/v2/translate", headers=AUTH, **{body: fields}).json()
    assert [each["text"] for each in answer["translations"]] == [
        'en Hallo <x id="6"></x>, es gibt <x id="20"></x> Äpfel &amp; Birnen.\nen Bis bald.',
        "1 &lt; 2",
    ]


@pytest.mark.parametrize(
    "sent",
    [
        {
            "data": {
                "auth_key": KEY,
                "text": "Ä + b",
                "target_lang": "de",
                "source_lang": "en",
                "formality": "",
            }
        },
        {"params": {"auth_key": KEY, "target_lang": "DE", "source_lang": "EN"}, "data": {"text": "Ä + b"}},
        {
            "headers": AUTH,
            "files": {"text": (None, "Ä + b"), "target_lang": (None, "DE"), "source_lang": (None, "EN")},
        },
        {"headers": AUTH, "content": '\ufeff {"text": ["Ä + b"], "target_lang": "DE", "source_lang": "EN"}'},
    ],
)
def test_scripts_send_their_fields_in_many_ways(server, sent):
    assert server.http.post("/v2/translate", **sent).json()["translations"][0]["text"] == "de Ä + b"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("null", "target_lang: Field required"),
        ('{"text": ["\\ud800"], "target_lang": "DE"}', "not valid JSON"),
        ('{"text":' + "[" * 5000, "not valid JSON"),
        ('{"text": [], "target_lang": "DE"}', "at least one"),
        ('{"text": [1], "target_lang": "DE"}', "text.0"),
        ("text=%E4&target_lang=DE", "UTF-8"),
        ("text=a&target_lang=XX", "unknown language 'XX'"),
        ("text=a&target_lang=DE&formality=more", "prefer_more"),
        ("text=a&target_lang=DE&style_id=1", "style_id is not supported"),
        ("text=a&target_lang=DE&tag_handling=pdf", "tag_handling"),
        ("text=a&" * 2001 + "target_lang=DE&tag_handling=xml", "limit of 2000"),
        ("text=a&" * 3000, "limit of 2000"),
        ("target_lang=DE&tag_handling=xml&text=" + "<a/>" * 50_001, "limit of 200000"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(server, content, cause):
    answer = server.http.post("/v2/translate", headers=AUTH, content=content)
    assert answer.status_code == 400
    assert cause in answer.json()["message"]


def test_a_wrong_key_is_refused_as_the_client_expects(server):
    with pytest.raises(deepl.AuthorizationException):
        deepl.DeepLClient("wrong", server_url=server.url).translate_text("A dog.", target_lang="DE")


def test_every_route_needs_a_key(server):
    paths = server.http.get("/openapi.json").json()["paths"]
    routes = [(method, path) for path in paths if path.startswith(("/v2", "/v3")) for method in paths[path]]
    assert len(routes) > 15
    assert {server.http.request(*route).status_code for route in routes} == {403}


def test_a_server_without_keys_ignores_them(model):
    with serve(model) as server:
        client = deepl.DeepLClient("anything", server_url=server.url)
        assert client.translate_text("A dog.", source_lang="EN", target_lang="DE").text == "de A dog."
        assert client.get_usage().character.count == 6


def test_rates_and_metrics_are_those_of_the_service(model):
    with serve(model, keys=[KEY], rates={"characters_per_minute": 10}) as server:
        client = deepl.DeepLClient(KEY, server_url=server.url)
        client.translate_text("A big dog.", target_lang="DE")
        with pytest.raises(deepl.TooManyRequestsException):
            client.translate_text("A big cat.", target_lang="DE")
        page = server.http.get("/metrics", headers={"Authorization": f"Bearer {KEY}"}).text
        assert 'status="200"} 1.0' in page and 'status="429"} 1.0' in page


def test_usage_adds_up_over_gateways_and_restarts(model, tmp_path):
    for total in 6, 12:
        with serve(model, tmp_path, keys=[KEY, OTHER_KEY]) as server:
            client, other = (deepl.DeepLClient(key, server_url=server.url) for key in (KEY, OTHER_KEY))
            client.translate_text("A dog.", target_lang="DE")
            usage = client.get_usage()
            assert (usage.character.count, usage.any_limit_reached) == (total, False)
            assert other.get_usage().character.count == 0


def test_usage_starts_again_each_month(model, tmp_path, monkeypatch):
    for month in "2030-12", "2031-01":
        monkeypatch.setattr("manyway.web.store.usage._month", lambda month=month: month)
        with serve(model, tmp_path) as server:
            client = deepl.DeepLClient("any", server_url=server.url)
            client.translate_text("A dog.", target_lang="DE")
            assert client.get_usage().character.count == 6
    assert [item.name[:7] for item in tmp_path.glob("usage/*/*")] == ["2031-01"]
