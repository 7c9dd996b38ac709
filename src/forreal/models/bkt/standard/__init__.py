"""The specialized optimizer for standard BKT: prefix-tree likelihood, BFGS, intervals and grid."""
