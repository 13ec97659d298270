"""Settings of what the HTTP service keeps: glossaries, uploaded documents and usage."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field

from manyway.spec.base import Spec


class StoreSpec(Spec):
    path: str | None = None
    """A folder or bucket that every gateway reaches. Without one, nothing can be stored."""
    glossaries: int = Field(1000, ge=1)
    documents: int = Field(100, ge=1)
    """How many of them one key may have at a time."""
    glossary_bytes: int = Field(4 << 20, ge=1)
    document_bytes: int = Field(30 << 20, ge=1)
    document_characters: int = Field(2_000_000, ge=1)
    document_hours: float = Field(24, gt=0, le=8760)
    """A document that is not downloaded is deleted this long after its upload."""

    def on_this_machine(self) -> Self:
        """For gateways that all run here: unless a path is set, the user's data folder."""
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
        return self.model_copy(update={"path": self.path or str(data / "manyway" / "store")})
