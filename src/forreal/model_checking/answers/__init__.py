"""The parametric bootstrap test of a student model on right and wrong answers."""
