"""The Monte Carlo test engine that all checks share."""
