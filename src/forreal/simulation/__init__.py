"""Scenarios, simulated learners, the simulator and the comparison of policies."""
