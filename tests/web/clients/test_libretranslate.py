from urllib.error import HTTPError

import pytest
from libretranslatepy import LibreTranslateAPI

from web_server import KEY


def post(server, **fields):
    return server.http.post("/translate", json={"api_key": KEY, "source": "en", "target": "de"} | fields)


def test_a_real_client(server):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate("A dog & a café.", "en", "de") == "de A dog & a café."
    assert client.translate("Der Hund läuft.", "auto", "en") == "en Der Hund läuft."
    best = client.detect("Le chien court dans le parc.")[0]
    assert best["language"] == "fr" and 50 < best["confidence"] <= 100
    languages = {each["code"]: each for each in client.languages()}
    assert languages["zt"]["name"] == "Chinese (Traditional)"
    written = [client.translate("Go.", "en", code).split()[0] for code in languages["en"]["targets"]]
    assert written == ["ar", "de", "fr", "no", "pt-BR", "zh-Hans", "zh-Hant"]
    assert languages["en"]["targets"][-3:] == ["pb", "zh", "zt"]


@pytest.mark.parametrize("key", [None, "wrong"])
def test_only_the_languages_need_no_key(server, key):
    client = LibreTranslateAPI(server.url, key)
    assert client.languages()
    for attempt in client.translate, client.detect:
        with pytest.raises(HTTPError, match="403"):
            attempt("A dog.")


def test_one_text_gets_single_values(server):
    assert post(server, q="A dog.").json() == {"translatedText": "de A dog."}
    answer = post(server, q="狗在公園裡跑。", source="auto", target="en", alternatives=2).json()
    assert answer["detectedLanguage"]["language"] == "zt"
    assert answer["alternatives"] == [f"{answer['translatedText']} v{rank}" for rank in (2, 3)]


def test_a_list_gets_lists(server):
    answer = post(server, q=["The dog runs.", ""], source="auto", alternatives=100).json()
    assert answer["translatedText"] == ["de The dog runs.", ""]
    assert [each["confidence"] > 50 for each in answer["detectedLanguage"]] == [True, False]
    assert [len(each) for each in answer["alternatives"]] == [7, 0]


def test_html(server):
    answer = post(server, q='<p class="a">A <i>dog</i> &lt;3</p>', format="html").json()
    assert answer == {"translatedText": '<p class="a">de A <i>dog</i> &lt;3</p>'}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "q: Field required"),
        ({"q": None}, "q:"),
        ({"q": "a", "target": "xx"}, "unknown language"),
        ({"q": "a", "format": "pdf"}, "format"),
        ({"q": "a", "alternatives": -1}, "alternatives"),
    ],
)
def test_mistakes_are_named(server, fields, cause):
    answer = post(server, **fields)
    assert answer.status_code == 400
    assert cause in answer.json()["error"]
