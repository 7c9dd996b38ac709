"""Readers that turn a file or a frame into a `Table`.

To support another file type, implement `base.TableReader` in a new module, and add it to
`files.READERS`.
"""
