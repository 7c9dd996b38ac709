"""Learning curves by skill, adjusted for items and drop-out, with a verdict on learning."""
