import numpy as np
import polars as pl
import pytest

import forreal

# Names that HTML, mathtext, rich markup or a spreadsheet would interpret unless they are escaped.
MARKUP_NAMES = [
    "<script>alert(1)</script>",
    "$x^2$",
    "[bold]",
    "=1+1",
    '"><img src=x>',
    "a`b` & 日本",
]


@pytest.fixture(scope="session")
def item_names():
    return MARKUP_NAMES


@pytest.fixture(scope="session")
def course():
    """150 students on six shuffled items, whose solving times increase along MARKUP_NAMES."""
    rng = np.random.default_rng(0)
    student_count = 150
    items = rng.permuted(np.tile(np.arange(6), (student_count, 1)), axis=1)
    is_known = np.arange(6) >= rng.geometric(0.3, (student_count, 1)) - 1
    is_correct = rng.random(items.shape) < np.where(is_known, 0.9, 0.2)
    return pl.DataFrame(
        {
            "student": np.repeat([f"secret-{index}" for index in range(student_count)], 6),
            "item": np.array(MARKUP_NAMES)[items.ravel()],
            "skill": "</script><b>skill</b>",
            "correct": is_correct.ravel().astype(int),
            "seconds": np.exp(3 + 0.3 * items + rng.normal(0, 0.3, items.shape)).ravel(),
        }
    )


@pytest.fixture(scope="session")
def audit(course):
    return forreal.audit(course)


@pytest.fixture(scope="session")
def demo():
    return forreal.demo()


@pytest.fixture(scope="session")
def report_path(audit, tmp_path_factory):
    return audit.save(tmp_path_factory.mktemp("report") / "report.html")
