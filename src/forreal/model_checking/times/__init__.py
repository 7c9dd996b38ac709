"""The parametric bootstrap test of the mixed model on solving times."""
