"""The registry of audit sections, and the rules that turn results into findings."""
