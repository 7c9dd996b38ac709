"""The linear mixed model behind corrected difficulty.

For the attempt in row r, with item i = item[r] at stage t = stage[r]:

    y[r] = item_effect[i] + curve[t] + item_slope[i] * slope_covariate[t]
           + student_effect[r] + noise[r]

`y` is a log time or, for answers, a Gaussian pseudo-observation of the logit of an error. V is the
covariance of `student_effect + noise`, which is block diagonal by student.

====================  ==================================================================
Module                Contents
====================  ==================================================================
design                The rows, in a canonical order
outcomes              Observation models, reduced to Gaussian by expectation propagation
kalman                The student effects, and V⁻¹ in linear time
curve                 The basis and prior of the learning curve
normal_equations      The matrix-free normal equations of the item terms
conjugate_gradients   Their solver
gls                   Generalised least squares for the item terms and the curve
variances             Fisher scoring of the variance components
item_slopes           The test for item slopes, and their variance
shrinkage             Empirical Bayes for the variance of a set of effects
fit                   The outer iteration over all of the above
standard_errors       Model-based and cluster-robust standard errors
====================  ==================================================================

A new observation model implements `outcomes.Outcome`. A new term of the learning curve is a column
of `curve.CurveBasis`. A new per-item term extends `normal_equations.NormalEquations`.
"""
