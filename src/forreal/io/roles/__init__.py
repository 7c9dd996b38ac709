"""Mapping a table's columns to roles such as student, item and order."""
