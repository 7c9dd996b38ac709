"""One step of BKT's generative process, which replicates and simulated scenarios share.

The caller supplies the uniform variates, so it can reuse them across policies.
"""

from forreal._utils.jit import jit_inline
from forreal.models.bkt.recursion import apply_odds_ratio


@jit_inline
def sample_answer(
    is_known: bool, guess: float, slip: float, odds_ratio: float, uniform: float
) -> int:
    """Return 1 for a right answer. `odds_ratio` multiplies its odds in either state."""
    p_correct = 1 - slip if is_known else guess
    if odds_ratio != 1:
        p_correct, _ = apply_odds_ratio(p_correct, 1 - p_correct, odds_ratio)
    return int(uniform < p_correct)


@jit_inline
def sample_transition(is_known: bool, learn: float, forget: float, uniform: float) -> bool:
    """Return whether the skill is known at the next step."""
    return uniform < (1 - forget if is_known else learn)
