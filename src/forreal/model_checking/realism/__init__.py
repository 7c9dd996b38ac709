"""The classifier two-sample test behind the realism score."""
