"""How large and how deep a document may be."""

from manyway.errors import UserError

MAX_BYTES = 64 << 20
"""Of a file, and of the XML in a DOCX once unpacked."""
MAX_DEPTH = 200
"""Elements, lists or objects inside one another."""
MAX_MARKDOWN_DEPTH = 40
"""Lower, since each unclosed bracket costs markdown-it this many steps. A list takes two levels."""
MAX_UNPACKED_BYTES = 256 << 20
MAX_ZIP_MEMBERS = 10_000


def check_depth(depth: int, limit: int = MAX_DEPTH) -> None:
    if depth > limit:
        raise UserError(f"nested more than {limit} levels deep")
