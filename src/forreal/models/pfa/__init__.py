"""Performance Factors Analysis: a logistic regression on earlier successes and failures."""
