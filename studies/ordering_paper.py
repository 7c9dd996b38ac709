"""Compare the simulator's means over 50 runs with those of an independent implementation.

Run as `python -m studies.ordering_paper [SEED]`.
"""

import sys

import forreal
from forreal.ordering.policies import PAPER_POLICIES

# The tolerance is the reference's standard deviation between runs, but at least this.
MIN_TOLERANCE = {"spearman": 0.01, "first_bias": 0.05, "last_bias": 0.05}
FIGURE_1_COLUMNS = (
    ("ordered", "spearman"),
    ("ordered", "first_bias"),
    ("ordered", "last_bias"),
    ("random", "spearman"),
)
# Each reference is (mean, standard deviation between runs), with 0 where that is unknown.
FIGURE_1_REFERENCES = {
    "incremental": ((-0.957, 0.027), (2.88, 0), (-2.82, 0), (0.997, 0)),
    "incremental-small": ((0.996, 0.002), (0.48, 0), (-0.47, 0), (0.999, 0)),
    "step": ((-0.219, 0.077), (2.43, 0), (-2.96, 0), (0.996, 0)),
    "steep": ((0.783, 0.021), (0.50, 0), (-3.00, 0), (0.998, 0)),
    "diverse": ((-0.957, 0.027), (2.88, 0), (-2.82, 0), (0.997, 0)),
    "diverse-attrition": ((-0.979, 0.012), (2.88, 0), (-11.6, 0.6), (0.992, 0)),
    "constant-attrition": ((-0.659, 0.018), (0.00, 0), (-8.7, 0.5), (0.995, 0)),
}
FIGURE_5_REFERENCES = {
    "incremental-small": ((0.969, 0.007), (0.933, 0.017), (0.999, 0)),
    "incremental": ((0.901, 0.020), (0.901, 0.018), (0.560, 0.038)),
    "diverse-attrition": ((0.585, 0.111), (0.725, 0.056), (0.215, 0.070)),
    "constant-attrition": ((0.700, 0.083), (0.794, 0.043), (0.791, 0.054)),
}


def compare_with_reference(
    label: str, measured: float, reference: float, tolerance: float
) -> float:
    """Print one comparison, and return the absolute error as a multiple of `tolerance`."""
    scaled_error = abs(measured - reference) / tolerance
    status = "ok" if scaled_error <= 1 else "MISMATCH"
    print(f"{label:45} {measured:8.3f}  reference {reference:7.3f} ± {tolerance:.3f}  {status}")
    return scaled_error


def main(seed: int = 0) -> None:
    result = forreal.reproduce_ordering(seed=seed)
    bias_rows, convergence_rows = (
        result.to_frames()[stem].rows_by_key(("scenario", "policy"), named=True, unique=True)
        for stem in ("figure-1-summary", "figure-5-summary")
    )
    scaled_errors = []
    for scenario, references in FIGURE_1_REFERENCES.items():
        for (policy, metric), (mean, sd) in zip(FIGURE_1_COLUMNS, references, strict=True):
            label = f"{scenario}, {policy}, {metric}"
            measured = bias_rows[scenario, policy][metric]
            tolerance = max(sd, MIN_TOLERANCE[metric])
            scaled_errors.append(compare_with_reference(label, measured, mean, tolerance))
    for scenario, references in FIGURE_5_REFERENCES.items():
        for policy, (mean, sd) in zip(PAPER_POLICIES, references, strict=True):
            label = f"{scenario}, {policy}"
            measured = convergence_rows[scenario, policy]["final_spearman"]
            tolerance = max(sd, MIN_TOLERANCE["spearman"])
            scaled_errors.append(compare_with_reference(label, measured, mean, tolerance))
    match_count = sum(error <= 1 for error in scaled_errors)
    print(
        f"{match_count} of {len(scaled_errors)} match; "
        f"the largest error is {max(scaled_errors):.2f} of its tolerance."
    )
    print(result.summarize()[0])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
