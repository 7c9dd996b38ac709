"""Matplotlib figures, one module for each."""
