import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import forreal
from forreal.api.reproduce_ordering import OrderingPaperResult
from forreal.papers.ordering.claims import (
    OrderingClaimCode,
    evaluate_bias_claims,
    evaluate_convergence_claims,
    evaluate_slope_claim,
)
from forreal.papers.ordering.reproduction import reproduce_ordering_paper
from forreal.reporting.text.papers_ordering import CLAIM_TEMPLATES, describe_ordering_claim


@pytest.fixture(scope="module")
def reproduction():
    return reproduce_ordering_paper({}, run_count=20, seed=0)


def test_claims_all_hold(reproduction):
    assert len(reproduction.claims) == 15
    assert [claim.code for claim in reproduction.claims if claim.holds] == list(OrderingClaimCode)


def test_claim_templates_match_claim_codes():
    assert list(CLAIM_TEMPLATES) == list(OrderingClaimCode)


def test_describe_claim_formats_each_list_element():
    claim = evaluate_slope_claim(0.01, 0.5, 1.0)
    report = describe_ordering_claim(claim.code, claim.holds, claim.values)
    assert report.measured == "Slopes 0.010, 0.500 and 1.000, on simulated logs."


def test_bias_table_matches_closed_form(reproduction):
    rows = reproduction.bias_table.rows_by_key(("scenario", "policy"), named=True, unique=True)
    fixed, random = rows["incremental", "ordered"], rows["incremental", "random"]
    actual = fixed["first_bias"], fixed["last_bias"], random["offset"]
    # Skill starts at -3 and gains 0.06 per item solved.
    expected = [3 - 0.06 * mean_position for mean_position in (2, 97, 49.5)]
    assert actual == pytest.approx(expected, abs=0.02)


def test_bias_and_slope_claims_fail_on_contradicting_values(reproduction):
    zero_table = reproduction.bias_table.with_columns(pl.selectors.float() * 0)
    claims = [*evaluate_bias_claims(zero_table), evaluate_slope_claim(1, 0.5, 0)]
    assert not any(claim.holds for claim in claims)


def test_convergence_claims_fail_on_constant_curves(reproduction):
    race = reproduction.convergence

    def get_holding_codes(final_spearman):
        entries = tuple(
            replace(
                entry,
                curves=np.zeros_like(entry.curves),
                final_spearman=np.full_like(entry.final_spearman, final_spearman),
            )
            for entry in race.entries
        )
        claims = evaluate_convergence_claims(replace(race, entries=entries))
        return {claim.code for claim in claims if claim.holds}

    assert get_holding_codes(0) == {OrderingClaimCode.NONE_CONVERGES_WITH_BOTH_BIASES}
    assert get_holding_codes(1) == {
        OrderingClaimCode.ALL_CONVERGE_WITH_SLOW_LEARNING,
        OrderingClaimCode.FIRST_K_SUFFICES,
    }


def test_save_writes_all_files_and_labels_simulated_logs(reproduction, tmp_path):
    directory = OrderingPaperResult(reproduction).save(tmp_path / "new" / "paper")
    figures = {f"figure-{n}.{suffix}" for n in range(1, 6) for suffix in ("svg", "png", "pdf")}
    tables = {"table-1.csv", "table-2.csv", "figure-1-summary.csv", "figure-5-summary.csv"}
    expected = figures | tables | {"claims.csv", "claims.json", "index.html"}
    assert {path.name for path in directory.iterdir()} == expected
    assert pl.read_csv(directory / "table-1.csv")["log"].str.starts_with("simulated").all()
    assert "simulated" in (directory / "figure-2.svg").read_text(encoding="utf-8")

    columns = pl.read_csv(directory / "claims.csv").columns
    assert columns == ["claim", "paper", "measured", "holds", "rule"]
    claims = json.loads((directory / "claims.json").read_text(encoding="utf-8"))["claims"]
    assert list(claims[0]) == [*columns, "code"]


def test_save_does_not_overwrite_input_log(tmp_path):
    path = forreal.simulate("step", "levels:3", students=9).save(tmp_path / "table-1.csv")
    original_bytes = path.read_bytes()
    result = forreal.reproduce_ordering([path], runs=1)
    assert result.to_frames()["table-1"].row(0)[:4] == ("table-1.csv", 9, 100, 900)
    with pytest.raises(forreal.InputError, match="is an input"):
        result.save(tmp_path)
    assert path.read_bytes() == original_bytes
    assert list(tmp_path.iterdir()) == [path]


def test_reproduce_ordering_accepts_read_options():
    frame = pl.DataFrame({"student": ["a", "a", "b"], "x": ["p", "q", "p"], "seconds": [3, 4, 5]})
    result = forreal.reproduce_ordering({"course": frame}, runs=1, item="x")
    assert not result.simulated_logs
    assert result.to_frames()["table-1"].row(0)[:4] == ("course", 2, 2, 3)
