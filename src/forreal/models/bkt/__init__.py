"""Bayesian Knowledge Tracing and its extensions."""
