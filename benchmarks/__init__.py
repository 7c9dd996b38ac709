"""Time and memory of every command and function, beside peers: `python -m benchmarks`."""
