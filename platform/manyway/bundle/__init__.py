"""The stored model format, import and export."""
