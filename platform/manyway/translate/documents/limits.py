"""How large and how deep a document may be."""

from manyway.errors import UserError

MAX_BYTES = 64 << 20
"""Of a file, and of the XML in a DOCX once unpacked."""
MAX_DEPTH = 200
"""Elements, lists or objects inside one another."""
MAX_UNPACKED_BYTES = 256 << 20
MAX_ZIP_MEMBERS = 10_000


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise UserError(f"nested more than {MAX_DEPTH} levels deep")
