import json

import pytest

from documents import JSON, through
from manyway.translate.documents import open_document


def test_keys_numbers_and_layout_stay():
    assert through("a.json", JSON).splitlines()[2] == (
        '    "menu": {"open": "OPEN \\"ALL\\" CAFÉS", "items": ["FIRST ITEM", "LAST ITEM"], "size": 1.50},'
    )


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (
            {"a": {"message": "b", "description": "c", "placeholders": {"d": {"content": "e"}}}},
            {"a": {"message": "B", "description": "c", "placeholders": {"d": {"content": "e"}}}},
        ),
        (
            {"a": {"defaultMessage": "b", "description": "c"}},
            {"a": {"defaultMessage": "B", "description": "c"}},
        ),
        ([{"id": "a", "defaultMessage": "b"}], [{"id": "a", "defaultMessage": "B"}]),
        (
            {"a": {"title": "b", "message": "c", "description": "d"}},
            {"a": {"title": "B", "message": "C", "description": "D"}},
        ),
        (
            {"@@locale": "en", "a": "b", "@a": {"type": "c"}},
            {"@@locale": "pt_BR", "a": "B", "@a": {"type": "c"}},
        ),
    ],
)
def test_notes_for_translators_are_not_messages(given, expected):
    assert json.loads(through("a.json", json.dumps(given), target="pt-BR")) == expected


def test_arb_states_its_language():
    assert open_document("a.arb", b'{"@@locale": "en_GB"}', "de").source == "en-GB"


def test_comments_and_trailing_commas_stay():
    assert through("a.json", '// "a"\n{"b": /* c */ "d // ,]",\n}') == '// "a"\n{"b": /* c */ "D // ,]",\n}'
