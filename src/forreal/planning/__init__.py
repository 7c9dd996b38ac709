"""Recommending an item order from simulations fitted to a log."""
