"""The reproduction of the ordering paper."""
