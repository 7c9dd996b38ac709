"""Order profiles, naive difficulty, ordering policies and the sequencer."""
