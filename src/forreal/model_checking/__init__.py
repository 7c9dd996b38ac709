"""Goodness-of-fit tests that compare a log with replicates, which users know as twins.

`monte_carlo` ranks observed statistics among those of replicates. `answers` and `times` draw the
replicates by parametric bootstrap, and `two_sample` by permutation. `realism` is the classifier
two-sample test, and `landscapes` computes the likelihood of standard BKT on a grid.
"""
