"""Infrastructure with no knowledge of student logs: JIT, parallelism, files and formatting."""
