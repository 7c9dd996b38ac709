"""Likelihood landscapes of standard BKT."""
