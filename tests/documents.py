"""Sample documents, stand-ins for a translator, and other people's parsers to read the results with."""

import io
import json
import random
import re
import shutil
import subprocess
from xml.etree import ElementTree

import cmarkgfm
import docx
import html5lib
import polib
import pytest
import srt
import webvtt
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from manyway.translate.documents import open_document

NASTY = [
    "<script>alert(1)</script>",
    '" onload="x',
    "a & b &amp; &#60; ]]>",
    "*a* _b_ `c` [d](e) ![f](g) ~~h~~ | i",
    "# a",
    "1. a",
    "- a",
    "> a",
    "```",
    "---",
    "<!-- a",
    "a\\",
    "a!",
    "00:00:01,000 --> 00:00:02,000",
    "{\\an8}<i>a",
    "\x00\x07a\ufffe",
    "[ref]: a",
    "a #",
    "42",
]

TEXT = "A dog runs. Dr. Lee sleeps.\n\n  Two men talk.\n42\n"

HTML = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>Dogs &amp; cats</title>
<meta name="description" content="About dogs">
<style>p > b { content: "<b>hello</b>" }</style><script>if (a <b && c) say("Hello");</script></head>
<body>
<nav><a href="/">Home page</a> <a href='/about'>About us</a></nav>
<P CLASS=lead>A <b>red</b>
 car &amp; a bus.<code>x=1</code></P>
<ul><li>First <i>item <u>of</u> all</i><li translate="no">Brand name<li>Last item<br>Next line</ul>
<p>See <img src=a.png alt="A small cat"> and <span class="notranslate">Acme Tool</span> here.<!-- note --></p>
<pre>keep   this</pre>
</body></html>
"""

MARKDOWN = """# A *big* dog

A **red** car and
a [blue bus](http://example.org/a_b "Title") near `code here`.
See [the guide] and <kbd>Ctrl</kbd> or <https://example.org>.

> Quoted words\\
> after a break.

- [ ] First item
- Second ~~old~~ item
  1. Nested ![A small cat](cat.png) item

| Name | Long text |
|------|-----------|
| Dog  | A \\| sign and `a` word |

```python
print("Hello there")
```

<div align="center">
  Inside <b>raw</b> markup
</div>

Second title
------------

[the guide]: http://example.org/guide
"""

PO = r"""# A comment
msgid ""
msgstr ""
"Project-Id-Version: sample\n"
"Language: de\n"
"Content-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=2; plural=(n != 1);\n"

#: a.c:1
msgid "Done"
msgstr "Fertig, schön"

#. For the menu
msgctxt "verb"
msgid "Open"
msgstr ""

msgctxt "state"
msgid "Open"
msgstr ""

#, c-format
msgid "One file in %s"
msgid_plural "Many files in %s"
msgstr[0] ""
msgstr[1] ""

#, c-format
msgid ""
"Cannot copy \"%s\" "
"after %d tries.\n"
"Try again.\n"
msgstr ""

#, python-brace-format
msgid "Hello {name}, welcome"
msgstr ""

#~| msgid "Older"
#~ msgid "Old"
#~ msgstr "Alt"
"""

XLIFF_1 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
 <file original="a" source-language="en" datatype="html">
  <body>
   <trans-unit id="1">
    <source>A <g id="1">red <x id="2"/> car</g> &amp; a <bpt id="3">&lt;b></bpt>bus<ept
     id="3">&lt;/b></ept>.</source>
    <note>A note</note>
   </trans-unit>
   <trans-unit id="2" approved="yes"><source>Done</source><target state="final">Schön</target></trans-unit>
   <group translate="no"><trans-unit id="3"><source>Brand name</source></trans-unit></group>
   <trans-unit id="4"><source>Open</source><target state="needs-translation">Open</target></trans-unit>
   <trans-unit id="5"><source>Go on. Stop now.</source><seg-source><mrk mtype="seg" mid="1">Go on.</mrk> <mrk
    mtype="seg" mid="2">Stop now.</mrk></seg-source></trans-unit>
  </body>
 </file>
</xliff>
"""

XLIFF_2 = """<?xml version="1.0" encoding="UTF-8"?>
<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en">
 <file id="f">
  <unit id="1">
   <segment><source>A <pc id="1">red</pc> car <ph id="2"/> and <sc id="3"/>a bus<ec
    startRef="3"/>.</source></segment>
   <ignorable><source> </source></ignorable>
   <segment state="final"><source>Done</source><target>Schön</target></segment>
  </unit>
  <unit id="2"><segment><source>Use <mrk id="m" translate="no">Acme Tool</mrk> daily</source></segment></unit>
  <unit id="3" translate="no"><segment><source>Brand name</source></segment></unit>
 </file>
</xliff>
"""

JSON = """{
    "title": "Hello {name}, welcome",
    "menu": {"open": "Open \\"all\\" caf\\u00e9s", "items": ["First item", "Last item"], "size": 1.50},
    "empty": "", "on": true
}
"""

SRT = """1
00:00:01,000 --> 00:00:02,500
A <i>red</i> car and a very long blue bus
stand in front of the old house.

2
00:00:03,000 --> 00:00:04,000  X1:10 X2:20
{\\an8}- Who is there?
- Nobody.

7
00:00:05,000 --> 00:00:06,000
♪ ♪
"""

VTT = """WEBVTT - A title

STYLE
::cue { color: red }

NOTE A remark

intro
00:00:01.000 --> 00:00:02.500 align:start line:10%
<v Roger>A <c.loud>red</c> car &amp;
a bus.

00:03.000 --> 00:04.000
One <00:03.300>two <00:03.600>three words
"""


def word_document(*paragraphs):
    """A DOCX whose paragraphs have this XML inside."""
    document = docx.Document()
    for inside in paragraphs:
        document.element.body.insert(-1, parse_xml(f"<w:p {nsdecls('w', 'r')}>{inside}</w:p>"))
    return saved(document)


def saved(document):
    file = io.BytesIO()
    document.save(file)
    return file.getvalue()


def _word_sample():
    document = docx.Document()
    document.add_heading("A big dog")
    paragraph = document.add_paragraph("A ")
    paragraph.add_run("red").bold = True
    paragraph.add_run(" ca")
    paragraph.add_run("r & a bus.\tAfter the tab")
    document.add_table(1, 2).cell(0, 1).text = "In a cell"
    document.sections[0].header.paragraphs[0].text = "On top"
    return saved(document)


SAMPLES = {
    "a.txt": TEXT.encode(),
    "a.html": HTML.encode(),
    "a.md": MARKDOWN.encode(),
    "a.po": PO.encode(),
    "one.xlf": XLIFF_1.encode(),
    "two.xlf": XLIFF_2.encode(),
    "a.json": JSON.encode(),
    "a.srt": SRT.encode(),
    "a.vtt": VTT.encode(),
    "a.docx": _word_sample(),
}


def shout(segment):
    return segment.upper() if isinstance(segment, str) else tuple(_each_text(segment, str.upper))


def _each_text(segment, change):
    return [change(item) if isinstance(item, str) else item for item in segment]


def scrambler(seed):
    """The worst that a segment may come back as: any text, and its marks in any order that nests alike."""
    draw = random.Random(seed)

    def level(items):
        groups = []
        for item in items:
            if isinstance(item, str):
                groups += [["\n"]] * item.count("\n")
            elif item.kind == "close":
                items = [item]
                break
            else:
                groups.append([item, *level(items)] if item.kind == "open" else [item])
        else:
            items = []
        groups += [
            [f"{draw.choice(['', ' '])}{draw.choice(NASTY)}{draw.choice(['', ' '])}"] for _ in range(2)
        ]
        draw.shuffle(groups)
        return [item for group in groups for item in group] + items

    def scramble(segment):
        if isinstance(segment, str):
            return "\n".join(line and draw.choice(NASTY) for line in segment.split("\n"))
        return tuple(level(iter(segment)))

    return scramble


def through(name, data, change=shout, target="de", **options):
    """The file with `change` applied to each segment. Text in, text out."""
    document = open_document(name, data.encode() if isinstance(data, str) else data, target, **options)
    result = document.render([change(segment) for segment in document.segments])
    return result.decode() if isinstance(data, str) else result


def shown(segments):
    """Marks as `[ ]` round words, `•` for a word and `·` for a point."""
    signs = {"open": "[", "close": "]", "word": "•", "point": "·"}
    return ["".join(i if isinstance(i, str) else signs[i.kind] for i in segment) for segment in segments]


def segments_of(name, data, target="de", **options):
    data = data.encode() if isinstance(data, str) else data
    return shown(open_document(name, data, target, **options).segments)


def msgfmt(data):
    """Fuzzy entries are checked too."""
    if not shutil.which("msgfmt"):
        pytest.skip("gettext is not installed")
    done = subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", "-", "-"], input=data, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def read(name, data, filled=False):
    """`(structure, texts)` as another parser sees them. In a bilingual file, of the targets if `filled`."""
    structure, texts = _READERS[name.rpartition(".")[2]](data, filled)
    return structure, [" ".join(text.split()) for text in texts]


def _text(data):
    return data.decode(json.detect_encoding(data))


def _read_html(data, _):
    def paths(element, above):
        if isinstance(element.tag, str):
            fixed = {k: v for k, v in element.items() if k not in ("alt", "content", "lang")}
            above = (*above, element.tag, *sorted(fixed.items()))
            yield above, element.text if element.tag in ("code", "kbd", "pre", "script", "style") else None
            for child in element:
                yield from paths(child, above)

    root = html5lib.parse(_text(data), namespaceHTMLElements=False)
    return sorted(paths(root, ()), key=str), ["".join(root.itertext())]


def _read_markdown(data, _):
    unsafe = cmarkgfm.Options.CMARK_OPT_UNSAFE
    page = cmarkgfm.markdown_to_html_with_extensions(
        _text(data), unsafe, ["table", "strikethrough", "tasklist"]
    )
    return _read_html(page.encode(), None)


def _read_po(data, filled):
    entries = [entry for entry in polib.pofile(_text(data)) if not entry.obsolete]
    if filled:
        msgfmt(data)
    texts = [
        (e.msgstr or e.msgstr_plural[max(e.msgstr_plural)]) if filled else e.msgid_plural or e.msgid
        for e in entries
    ]
    return [(e.msgctxt, e.msgid, e.msgid_plural, e.comment, e.occurrences) for e in entries], texts


def _read_xliff(data, filled):
    structure, texts = [], []
    for unit in ElementTree.fromstring(data).iter():
        if unit.tag.endswith(("}trans-unit", "}segment")):
            found = (
                unit.find(f"{{*}}{name}") for name in ("target" if filled else "none", "seg-source", "source")
            )
            content = next(element for element in found if element is not None)
            inline = sorted((e.tag, sorted(e.items())) for e in content.iter() if e is not content)
            structure.append((unit.get("id"), ElementTree.tostring(unit.find("{*}source")).strip(), inline))
            texts.append("".join(content.itertext()))
    return structure, texts


def _read_json(data, _):
    texts = []

    def hollow(node):
        if isinstance(node, dict):
            return {key: hollow(value) for key, value in node.items()}
        if isinstance(node, list):
            return [hollow(item) for item in node]
        return texts.append(node) if isinstance(node, str) else node

    return hollow(json.loads(data)), texts


def _tags(text):
    return sorted(re.findall(r"<[\w/][^<>]*>", text))


def _read_srt(data, _):
    cues = list(srt.parse(_text(data)))
    tags = [[tag for tag in _tags(cue.content) if not tag[1].isdigit()] for cue in cues]
    return [(c.index, c.start, c.end, c.proprietary) for c in cues] + tags, [c.content for c in cues]


def _read_vtt(data, _):
    cues = webvtt.from_string(_text(data)).captions
    return [(c.identifier, c.start, c.end, _tags(c.raw_text)) for c in cues], [c.raw_text for c in cues]


def _read_docx(data, _):
    document = docx.Document(io.BytesIO(data))
    cells = [cell for table in document.tables for row in table.rows for cell in row.cells]
    paragraphs = [p for holder in (document, document.sections[0].header, *cells) for p in holder.paragraphs]
    looks = [(p.style.name, {run.bold for run in p.runs} - {None}, p.text.count("\t")) for p in paragraphs]
    return looks, [p.text for p in paragraphs]


_READERS = {
    "txt": lambda data, _: (_text(data).count("\n"), _text(data).split("\n")),
    "html": _read_html,
    "md": _read_markdown,
    "po": _read_po,
    "xlf": _read_xliff,
    "json": _read_json,
    "srt": _read_srt,
    "vtt": _read_vtt,
    "docx": _read_docx,
}
