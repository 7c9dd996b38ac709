"""The optimizer for BKT with any features: forward-backward likelihood, L-BFGS and intervals."""
