"""Cross-validation of student models."""
