"""Item difficulty, corrected for learning and drop-out where the order identifies it."""
