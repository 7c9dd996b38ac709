"""The constants of the Armijo backtracking line search, shared by BFGS and L-BFGS.

Reference: Nocedal and Wright (2006), Numerical Optimization, 2nd edition, sections 3.1 and 3.5.
"""

ARMIJO_CONSTANT = 1e-4  # c1 in the sufficient increase condition
MIN_BACKTRACKING_FACTOR = 0.1  # a rejected step shrinks to no less than this fraction
