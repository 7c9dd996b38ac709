"""Permutation tests between two logs."""
