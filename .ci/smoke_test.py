"""Exercise an installed forreal without its extras. Writes files to the working directory."""

import subprocess
import sys
from pathlib import Path

import polars as pl

import forreal

# The en dash and the euro sign distinguish Windows-1252 from Latin-1.
SKILLS = ["Équations \N{EN DASH} degré 1", "Prix en €"]
STUDENT_COUNT, ATTEMPTS_PER_SKILL = 40, 6


def build_attempts() -> pl.DataFrame:
    rows = [
        (f"élève {student}", skill, int(attempt >= student % ATTEMPTS_PER_SKILL))
        for student in range(STUDENT_COUNT)
        for skill in SKILLS
        for attempt in range(ATTEMPTS_PER_SKILL)
    ]
    return pl.DataFrame(rows, schema=["student", "skill", "correct"], orient="row")


def check_file_round_trip(path: str, expected: pl.DataFrame) -> None:
    actual = forreal.read(path).to_frame().select(expected.columns)
    assert sorted(actual.rows()) == sorted(expected.rows()), f"{path} was read as {actual}"


def main() -> None:
    attempts = build_attempts()

    Path("windows-1252.csv").write_text(attempts.write_csv(), encoding="cp1252")
    check_file_round_trip("windows-1252.csv", attempts)

    forreal.inspect(attempts).save("workbook.xlsx")
    check_file_round_trip("workbook.xlsx", attempts)

    fit = forreal.fit(attempts)
    assert sorted(fit.to_frame()["skill"]) == sorted(SKILLS)
    assert fit.log_likelihood < 0
    fit.save("model.json")
    assert forreal.predict(forreal.load("model.json"), attempts).to_frame().height == len(attempts)

    forreal.scenario("incremental").save("scenario.toml")
    forreal.scenario("scenario.toml")

    subprocess.run([sys.executable, "-I", "-m", "forreal", "demo", "-o", "demo.html"], check=True)
    assert "<svg" in Path("demo.html").read_text(encoding="utf-8")
    print("The smoke test passed.")


if __name__ == "__main__":
    main()
