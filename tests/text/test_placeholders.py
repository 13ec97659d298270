import pytest

from manyway.text.placeholders import mask_row, placeholders


@pytest.mark.parametrize(
    "placeholder",
    [
        *[
            "%s",
            "%1$s",
            "%2$S",
            "%-5.2f",
            "%.*f",
            "%ld",
            "%(name)s",
            "%@",
            "%%",
            "%1",
            "%L1",
            "%{name}",
            "%<n>d",
        ],
        *[
            "%PRODUCTNAME",
            "%brand%",
            "$(ARG1)",
            "$NAME",
            "$number$",
            "$1",
            "#2",
            "&brandShortName;",
            "&#10;",
            "\\n",
        ],
        *[
            "{}",
            "{0}",
            "{name!r:>10}",
            "{{ user.name }}",
            "${name}",
            "{ $count }",
            "{ -brand }",
            "{n, number}",
        ],
        *["https://example.org/a_(b)?Page=2&x=%20", "www.example.org", "me+you@example.co.uk", "`ls -l`"],
        *["https://ja.example.org/wiki/東京", "<code>x = 1</code>", "<name>", '<img src="a>b.png"/>'],
        *["👩🏽‍🔬", "🇩🇪", "1️⃣", "❤️"],
    ],
)
def test_a_placeholder_is_found_whole(placeholder):
    assert placeholders(f"See {placeholder}, ({placeholder}) and 见{placeholder}。") == [placeholder] * 3


@pytest.mark.parametrize(
    "text",
    [
        "100% sure, 50 % off",
        "It costs $7.45 or $50.",
        "a < b and c > d",
        "R&D, Acme™ © 2020",
        "C# at 5 @ home",
    ],
)
def test_ordinary_text_holds_none(text):
    assert placeholders(text) == []


def test_choices_are_given_in_parts():
    icu = "{n, plural, one {# file in {dir}} other {# files}}"
    assert placeholders(icu) == ["{n, plural, one {", "{dir}", "} other {", "}}"]
    assert placeholders("{ $n ->\n [one] One\n *[other] Many\n}") == [
        "{ $n ->\n [one] ",
        "\n *[other] ",
        "\n}",
    ]


def test_a_row_is_masked_with_the_same_numbers_in_each_language():
    row = ["<b>%1</b> of { $all } 🎉", None, "Von {$all} ist es <b>%1</b>", "Rien"]
    assert mask_row(row) == ["{0} of {1}", None, "Von {1} ist es {0}", "Rien"]
