"""The caption that explains how to read each figure of the audit."""

from forreal.model_checking.landscapes.surfaces import LandscapeKind

ORDER = (
    "Each column is an item, and its height shows when students met it. Short boxes along the "
    "dashed line mean one fixed order; tall, level boxes mean a shuffle."
)
DIFFICULTY = (
    "Higher is harder. Orange is an item's raw (naive) average, and blue is its value once "
    "learning and drop-out are taken out. Where the two rank an item differently, the raw "
    "average misjudges it."
)
NAIVE_DIFFICULTY = (
    "These are raw (naive) averages, which mix each item's difficulty with what students had "
    "learnt by then. Higher looks harder, but may only be earlier."
)
DIFFICULTY_SCALES = {
    "time": "0 is the average item, and an item at 0.7 takes twice as long.",
    "correct": "0 is the average item, and at 0.7 the odds of a wrong answer are doubled.",
}
LOGIT_SCALE = (
    "Raw values lie nearer to 0 under any order, because they pool weak and strong students."
)
BIAS = (
    "Above zero, the raw average makes an item look harder than it is; below, easier. The "
    "coloured marks split that gap into practice and which students were still there."
)
CHECK_CURVES = (
    "Bands show where 95% of simulated twins fall, and marks show the real students. One mark "
    "in twenty falls outside by chance; several, or one far out, show what the model misses."
)
CHECK_OVERVIEW = (
    "Bars count the skills by what gave their twins away. Each skill with 20 students also has a "
    "dot: the further above 0.5, the more easily a real student is told from a simulated one."
)
LANDSCAPES: dict[LandscapeKind, str] = {
    "slices": "Each square shows how well pairs of values fit; brighter is better. A long ridge "
    "means that the log cannot tell those values apart. Real and twin maps can look alike even "
    "where the test above tells them apart.",
    "averages": "The same, averaged over the other two parameters, which merges nearby peaks.",
    "slice-differences": "Real minus twin. Any one twin differs by chance, so go by the squares "
    "that are scaled by the spread of many twins: beyond 2 or so, chance is an unlikely cause.",
    "average-differences": "The same differences, for the averaged maps.",
}
PLAN = (
    "Each mark is a way to order the items. The best ones measure difficulty with little error "
    "and still let students meet easy items first."
)
TRUTH = "Each item appears twice. The nearer a mark is to the line, the better the estimate."
