"""Constants common to forreal's calls, the peers' calls and the tables."""

# forreal's model features, and pyBKT's keyword for each.
PYBKT_KEYWORDS = {
    "forget": "forgets",
    "item-guess-slip": "multigs",
    "item-learn": "multilearn",
    "pair-learn": "multipair",
    "first-answer-prior": "multiprior",
}
TRACKER_UPDATE_COUNT = 100_000
GRID_SIZE = 25  # values of each of the four BKT parameters
SIMULATED_ITEM_COUNT = 100  # in each built-in scenario that is timed
