"""Conversion of cells to ids, answers, numbers and timestamps."""
