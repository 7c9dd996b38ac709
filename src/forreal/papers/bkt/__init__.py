"""The reproduction of the BKT paper."""
