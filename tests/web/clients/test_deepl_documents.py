import io
import json

import deepl
import pytest

from manyway.web.deepl import api, documents, worker
from manyway.web.refusals import Refusal
from web_server import KEY, OTHER_KEY, serve, until

SRT = "1\n00:00:01,000 --> 00:00:02,000\nA dog runs.\n\n2\n00:00:03,000 --> 00:00:04,000\nA cat sleeps.\n"
TRANSLATED = SRT.replace("\nA ", "\nde A ")


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(documents, "PATIENCE_SECONDS", 0)
    monkeypatch.setattr(worker, "HEARTBEAT_SECONDS", 0.02)


def upload(client, content=SRT, filename="film.srt", **more):
    more = {"source_lang": "EN", "target_lang": "DE"} | more
    return client.translate_document_upload(content, filename=filename, **more)


def download(client, handle):
    until(lambda: (status := client.translate_document_get_status(handle)).done or not status.ok)
    output = io.BytesIO()
    client.translate_document_download(handle, output, chunk_size=1 << 16)
    return output.getvalue().decode()


def client_of(server, key=KEY):
    return deepl.DeepLClient(key, server_url=server.url)


def test_the_official_client_translates_a_file(client, tmp_path):
    given, wanted = tmp_path / 'Füße "1".SRT', tmp_path / "out.srt"
    given.write_text(SRT)
    before = client.get_usage().character.count
    status = client.translate_document_from_filepath(given, wanted, source_lang="EN", target_lang="DE")
    assert wanted.read_text() == TRANSLATED
    assert status.billed_characters == client.get_usage().character.count - before == 24


def test_a_glossary_and_an_encoding_apply(client):
    glossary = client.create_glossary("x", "EN", "DE", {"dog": "Köter"})
    more = {"glossary": glossary, "extra_body_parameters": {"encoding": "cp1252"}}
    handle = upload(client, "A dog in a café.".encode("cp1252"), "a.txt", **more)
    assert download(client, handle) == "de A dog in a café. Köter"


def test_warnings_name_their_text_and_are_few(client, server):
    handle = upload(client, "\n\n".join(f"Hund {n}." for n in range(25)), "a.md", source_lang="DE")
    fields = {"auth_key": KEY, "document_key": handle.document_key}
    warnings = until(
        lambda: server.http.post(f"/v2/document/{handle.document_id}", data=fields).json().get("warnings")
    )
    assert warnings[0].startswith('"Hund 0.": already in de')
    assert warnings[20:] == ["and 5 more"]


def test_only_its_owner_with_its_secret_gets_a_document_and_only_once(client, server):
    handle = upload(client)
    for asker, asked in [
        (client_of(server, OTHER_KEY), handle),
        (client, deepl.DocumentHandle(handle.document_id, "0" * 64)),
    ]:
        for attempt in asker.translate_document_get_status, asker.translate_document_download:
            with pytest.raises(deepl.DeepLException, match="Not found"):
                attempt(asked)
    assert download(client, handle) == TRANSLATED
    path, headers = f"/v2/document/{handle.document_id}", {"Authorization": f"DeepL-Auth-Key {KEY}"}
    until(
        lambda: server.http.post(path, data={"document_key": handle.document_key}, headers=headers).is_error
    )


@pytest.mark.parametrize(
    ("sent", "cause"),
    [
        ({"filename": "a.pdf"}, "must end in one of"),
        ({"filename": "a.xlf", "content": "<xliff"}, "a.xlf"),
        ({"output_format": "docx"}, "its own format"),
        ({"target_lang": "JA"}, "unknown language 'JA'"),
        ({"glossary": "absent"}, "no such glossary"),
    ],
)
def test_mistakes_are_named(client, sent, cause):
    with pytest.raises(deepl.DeepLException, match=cause):
        client.translate_document(
            output_document=io.BytesIO(),
            input_document=sent.pop("content", SRT),
            **{"filename": "a.srt", "source_lang": "EN", "target_lang": "DE"} | sent,
        )


def test_another_gateway_sees_a_document_in_progress(model, tmp_path, impatient):
    with serve(model, tmp_path) as first, serve(model, tmp_path) as second:
        first.pool.open.clear()
        handle, other = upload(client_of(first)), client_of(second)
        until(lambda: str(other.translate_document_get_status(handle)) == "translating")
        with pytest.raises(deepl.DocumentNotReadyException):
            other.translate_document_download(handle)
        first.pool.open.set()
        assert download(other, handle) == TRANSLATED
        assert not second.pool.jobs
    assert not list(tmp_path.glob("document/*/*"))


@pytest.mark.parametrize(("crashes", "is_done"), [(0, True), (1, True), (3, False)])
def test_a_document_outlives_its_gateway(model, tmp_path, impatient, crashes, is_done):
    with serve(model, tmp_path) as first:
        first.pool.open.clear()
        handle = upload(client_of(first))
        until(lambda: first.pool.jobs)
    (manifest,) = tmp_path.glob("document/*/*/manifest.json")
    if crashes:  # what a gateway that was killed leaves
        manifest.write_text(
            json.dumps(json.loads(manifest.read_text()) | {"attempts": crashes, "heartbeat": 1})
        )
    with serve(model, tmp_path) as second:
        client = client_of(second)
        if is_done:
            assert download(client, handle) == TRANSLATED
        else:
            assert "stopped 3 times" in until(
                lambda: client.translate_document_get_status(handle).error_message
            )


def test_a_document_is_cut_into_requests_and_waits_out_refusals(model, tmp_path):
    with serve(model, tmp_path, keys=[KEY], limits={"texts": 3, "characters": 50}) as server:
        server.pool.errors += [Refusal(429, "full")] * 5 + [Refusal(503, "down")] * 2
        messages = {f"key{number}": f"Dog {'a' * number}." for number in range(30)}
        client = client_of(server)
        translated = json.loads(download(client, upload(client, json.dumps(messages), "en.json")))
        assert translated == {key: f"de {text}" for key, text in messages.items()}
        server.pool.errors += [Refusal(503, "down")] * 3
        with pytest.raises(deepl.DeepLException, match="down"):
            client.translate_document(SRT, io.BytesIO(), filename="a.srt", target_lang="DE")


def test_limits(model, tmp_path):
    with serve(
        model, {"path": tmp_path, "documents": 1, "document_bytes": 200, "document_characters": 30}
    ) as server:
        client = client_of(server)
        with pytest.raises(deepl.DeepLException, match="limit of 200 bytes"):
            upload(client, "a" * 201, "a.txt")
        with pytest.raises(deepl.DeepLException, match="limit of 30 in one document"):
            upload(client, "a" * 31, "a.txt")
        upload(client)
        with pytest.raises(deepl.QuotaExceededException):
            upload(client)


def test_documents_expire(model, tmp_path, monkeypatch):
    with serve(model, tmp_path) as server:
        kept = upload(client_of(server))
    with serve(model, {"path": tmp_path, "document_hours": 1e-9}) as server:
        expired = upload(client_of(server))
        with pytest.raises(deepl.DeepLException, match="no such document"):
            client_of(server).translate_document_get_status(expired)
        monkeypatch.setattr(api, "EXPIRY_SECONDS", 0.02)
        with serve(model, tmp_path):
            until(lambda: [item.name for item in tmp_path.glob("document/*/*")] == [kept.document_id])
