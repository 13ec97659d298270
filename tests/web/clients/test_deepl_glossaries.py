import json
from datetime import UTC, datetime, timedelta

import deepl
import pytest
from deepl.api_data import MultilingualGlossaryDictionaryEntries as Entries

from manyway.errors import UserError
from manyway.web.deepl.entries import parse_entries
from web_server import KEY, OTHER_KEY, serve

TERMS = {"dog": "Köter", '"big" cat': "Großkatze"}


def in_german(client, glossary, text="A dog runs."):
    return client.translate_text(text, source_lang="EN", target_lang="DE", glossary=glossary).text


def test_a_glossary_from_creation_to_deletion(client):
    made = client.create_glossary("Tiere 🐕", "EN", "DE", TERMS)
    assert (made.name, made.ready, made.source_lang, made.target_lang) == ("Tiere 🐕", True, "EN", "DE")
    assert made.entry_count == 2
    assert abs(datetime.now(UTC) - made.creation_time) < timedelta(minutes=5)
    assert client.get_glossary(made.glossary_id).creation_time == made.creation_time
    assert client.get_glossary_entries(made) == TERMS
    assert made.glossary_id in [each.glossary_id for each in client.list_glossaries()]
    assert "Köter" in in_german(client, made)
    assert "Köter" not in in_german(client, None)
    client.delete_glossary(made)
    with pytest.raises(deepl.GlossaryNotFoundException):
        client.get_glossary(made.glossary_id)
    with pytest.raises(deepl.DeepLException, match="no such glossary"):
        in_german(client, made)


def test_a_glossary_serves_every_variant_of_its_languages(client):
    assert ("en", "pt") in [(each.source_lang, each.target_lang) for each in client.get_glossary_languages()]
    for target in "PT-BR", "ZH-HANT", "NB":
        made = client.create_glossary("x", "EN", target, {"dog": "Rex"})
        assert "Rex" in client.translate_text_with_glossary("A dog.", made, target_lang=target).text


def test_a_multilingual_glossary_is_edited(client):
    made = client.create_multilingual_glossary(
        "both", [Entries("EN", "DE", TERMS), Entries("EN", "FR", {"dog": "toutou"})]
    )
    assert "Köter" in in_german(client, made)
    assert made.glossary_id not in [each.glossary_id for each in client.list_glossaries()]
    client.update_multilingual_glossary_dictionary(made, Entries("EN", "DE", {"dog": "Wauwau", "cow": "Kuh"}))
    assert "Wauwau" in in_german(client, made)
    assert client.update_multilingual_glossary_name(made, "new").name == "new"
    (german,) = client.get_multilingual_glossary_entries(made, "EN", "DE").dictionaries
    assert deepl.convert_tsv_to_dict(german.entries) == TERMS | {"dog": "Wauwau", "cow": "Kuh"}
    assert (
        client.replace_multilingual_glossary_dictionary(made, Entries("EN", "DE", {"a": "b"})).entry_count
        == 1
    )
    client.delete_multilingual_glossary_dictionary(made, source_lang="EN", target_lang="DE")
    assert [each.target_lang for each in client.get_multilingual_glossary(made.glossary_id).dictionaries] == [
        "FR"
    ]
    with pytest.raises(deepl.DeepLException, match="no entries from en to de"):
        in_german(client, made.glossary_id)
    client.delete_multilingual_glossary(made)
    assert made.glossary_id not in [each.glossary_id for each in client.list_multilingual_glossaries()]


def test_of_several_glossaries_the_last_wins(client):
    first = client.create_glossary("1", "EN", "DE", {"dog": "Köter", "cow": "Kuh"})
    second = client.create_glossary_from_csv("2", "EN", "DE", "dog,Wauwau")
    result = client.translate_text(
        "A dog, a cow.", source_lang="EN", target_lang="DE", glossary_ids=[first, second]
    )
    assert [term in result.text for term in ("Köter", "Wauwau", "Kuh")] == [False, True, True]


def test_the_native_api_takes_glossaries_and_markup(client, server):
    made = client.create_glossary("x", "EN", "DE", TERMS)
    body = {"text": "<p>A dog &amp; I.</p>", "source": "en", "target": "de", "markup": "html"}

    def post(**more):
        return server.http.post("/v1/translate", json=body | more, headers={"Authorization": f"Bearer {KEY}"})

    (result,) = post(glossary_id=made.glossary_id).json()["translations"]
    assert (result["text"], result["route"]) == ("<p>de A dog &amp; I. Köter</p>", "direct")
    both = post(target=["de", "fr"], text=["<p>A.</p><p>B.</p>", "<br>"]).json()["translations"]
    assert [each["text"] for each in both] == [
        "<p>de A.</p><p>de B.</p>",
        "<br>",
        "<p>fr A.</p><p>fr B.</p>",
        "<br>",
    ]
    assert "source language" in post(glossary_id=made.glossary_id, source=None).json()["error"]
    assert "one target" in post(glossary_id=made.glossary_id, target=["de", "fr"]).json()["error"]
    assert post(glossary_id="../local").status_code == 404


def test_one_key_cannot_reach_another_keys_glossary(client, server):
    made = client.create_glossary("secret", "EN", "DE", TERMS)
    in_german(client, made)
    other = deepl.DeepLClient(OTHER_KEY, server_url=server.url)
    assert other.list_glossaries() == other.list_multilingual_glossaries() == []
    for attempt in (
        other.get_glossary,
        other.get_glossary_entries,
        other.delete_glossary,
        lambda item: other.update_multilingual_glossary_name(item, "mine"),
        lambda item: other.get_multilingual_glossary_entries(item, "EN", "DE"),
        lambda item: in_german(other, item),
    ):
        with pytest.raises(deepl.DeepLException, match="no such glossary"):
            attempt(made.glossary_id)
    assert client.get_glossary(made.glossary_id).name == "secret"


@pytest.mark.parametrize("is_remote", [False, True])
def test_gateways_share_glossaries_and_a_restart_keeps_them(model, tmp_path, is_remote):
    store = f"memory://{tmp_path.name}" if is_remote else tmp_path
    with serve(model, store, keys=[KEY]) as first, serve(model, store, keys=[KEY]) as second:
        one, two = (deepl.DeepLClient(KEY, server_url=each.url) for each in (first, second))
        assert two.list_glossaries() == []
        made, doomed = (one.create_glossary(name, "EN", "DE", TERMS) for name in ("kept", "doomed"))
        assert "Köter" in in_german(two, made)
        one.update_multilingual_glossary_dictionary(made.glossary_id, Entries("EN", "DE", {"dog": "Wauwau"}))
        assert "Wauwau" in in_german(two, made)
        two.delete_glossary(doomed)
    with serve(model, store, keys=[KEY]) as restarted:
        client = deepl.DeepLClient(KEY, server_url=restarted.url)
        assert [each.name for each in client.list_glossaries()] == ["kept"]
        assert client.get_glossary_entries(made)["dog"] == "Wauwau"
    if not is_remote:
        assert len(list(tmp_path.glob("glossary/*/*"))) == 1
        assert (tmp_path / "glossary").stat().st_mode & 0o077 == 0
        assert not any(KEY in str(path) for path in tmp_path.rglob("*"))


def test_edits_leave_no_pile_of_files(model, tmp_path):
    with serve(model, tmp_path) as server:
        client = deepl.DeepLClient("any", server_url=server.url)
        made = client.create_glossary("x", "EN", "DE", {"dog": "A"})
        for term in "BABCD":
            client.replace_multilingual_glossary_dictionary(
                made.glossary_id, Entries("EN", "DE", {"dog": term})
            )
            assert client.get_glossary_entries(made) == {"dog": term}
    assert len(list(tmp_path.glob("glossary/*/*/*"))) == 3


def test_limits(model, tmp_path):
    with serve(model, {"path": tmp_path, "glossaries": 1, "glossary_bytes": 100}) as server:
        client = deepl.DeepLClient("any", server_url=server.url)
        with pytest.raises(deepl.DeepLException, match="limit of 100 bytes"):
            client.create_glossary("big", "EN", "DE", {"a": "b" * 100})
        made = client.create_glossary("small", "EN", "DE", {"a": "b" * 60})
        with pytest.raises(deepl.DeepLException, match="limit of 100 bytes"):
            client.update_multilingual_glossary_dictionary(
                made.glossary_id, Entries("EN", "DE", {"c": "d" * 60})
            )
        assert client.get_glossary_entries(made) == {"a": "b" * 60}
        with pytest.raises(deepl.DeepLException, match="200 characters"):
            client.create_glossary("unusable", "EN", "DE", {"a": "{0}"})
        with pytest.raises(deepl.QuotaExceededException):
            client.create_glossary("second", "EN", "DE", TERMS)
        with pytest.raises(deepl.DeepLException, match="does not translate en to ja"):
            client.create_glossary("other", "EN", "JA", TERMS)


def test_a_newer_format_is_not_misread_and_can_be_deleted(model, tmp_path, caplog):
    with serve(model, tmp_path) as server:
        client = deepl.DeepLClient("any", server_url=server.url)
        made = client.create_glossary("x", "EN", "DE", TERMS)
        (manifest,) = tmp_path.rglob("manifest.json")
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 2}))
        with pytest.raises(deepl.DeepLException, match="see the service's log"):
            in_german(client, made)
        assert "upgrade manyway" in caplog.text
        client.delete_glossary(made)
        assert client.list_glossaries() == []


def test_without_a_store_nothing_pretends_to_be_kept(model):
    with serve(model) as server:
        client = deepl.DeepLClient("any", server_url=server.url)
        assert client.get_glossary_languages() == []
        with pytest.raises(deepl.DeepLException, match=r"store\.path"):
            client.create_glossary("x", "EN", "DE", TERMS)


def test_without_keys_other_sites_get_no_glossaries(model, tmp_path):
    with serve(model, tmp_path) as server:
        sent = [{}, {"Host": "localhost:1"}, {"Host": "other.example"}, {"Sec-Fetch-Site": "cross-site"}]
        statuses = [server.http.get("/v2/glossaries", headers=headers).status_code for headers in sent]
        assert statuses == [200, 200, 403, 403]


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('dog\tHund\na, "b"\tc', "tsv"),
        ('\ufeffdog \t Hund\r\n\r\n\t\r\ndog\tHund\r\na, "b"\tc\t\r\n', "tsv"),
        ('English\tDeutsch\ndog\tHund\na, "b"\tc', "tsv"),
        ('"dog"\t"Hund"\n"a, ""b"""\tc', "tsv"),
        ('de;en\nHund;dog\nc;"a, ""b"""', "csv"),
        ('Source,Target\ndog,Hund\r,\r"a, ""b""",c\r', "csv"),
        ('dog,Hund,en,de\ndog,chien,en,fr\n"a, ""b""",c,EN-US,DE', "csv"),
    ],
)
def test_entries_as_they_are_saved(text, kind):
    assert parse_entries(text, kind, ("en", "de")) == {"dog": "Hund", 'a, "b"': "c"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\ndog;Hund", "line 2: write a source term, a comma and a target term"),
        ("a,b,c", "line 1: write"),
        (",b", "line 1: write"),
        ("a,b\n\na,c", "line 3: 'a' already has another translation"),
        ('"a\nb",c', "one line"),
        ("a," + "b" * 200_000, "line 1"),
        ("\n", "none from en to de"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_entries_are_named(text, cause):
    with pytest.raises(UserError, match=cause):
        parse_entries(text, "csv", ("en", "de"))
