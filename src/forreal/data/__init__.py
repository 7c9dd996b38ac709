"""The Log and its array representations. Nothing here reads files."""
