"""The order of a student's attempts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import forreal
from forreal.data.sorting import compute_sort_indices


def build_csv(*orders, header="order"):
    lines = (f's,{index},"{order}"' for index, order in enumerate(orders))
    return "\n".join([f"student,item,{header}", *lines])


def read_item_order(read_rows, *orders, **options):
    return "".join(read_rows(build_csv(*orders), "item", **options))


@pytest.mark.parametrize(
    "orders",
    [
        (".9", ".1", ".5"),
        ("10", "2", "9"),
        ("1700000000100", "1700000000002", "1700000000010"),
        ("1700000000000000003", "1700000000000000001", "1700000000000000002"),
        ("2024-03-01T10:00:00.5", "2024-02-28", "2024-03-01 10:00:00"),
        ("2024-03-01T09:30:00Z", "2024-03-01T10:00:00+02:00", "2024-03-01T04:00:00-0500"),
        ("01/04/2024", "12/03/2024", "13/03/2024"),
        ("4/1/24 9:05 AM", "3/13/24 11:05 AM", "3/13/24 1:05 PM"),
        ("01.04.2024 08:00", "02.03.2024 09:00", "03.03.2024 07:00"),
        ("1 April 2024, 9:00", "Tue, 12 Mar 2024 10:00:00 GMT", "Mar 13, 2024"),
        ("2024-11", "2023-12", "2024-02"),
        ("20240101T101010", "20240101T090000", "20240101T100000"),
        ("2024-01-01 10:00:00,5", "2024-01-01 10:00:00,05", "2024-01-01 10:00:00,25"),
        ("2024/4/1", "2024/3/9", "2024/3/10"),
    ],
)
def test_order_sorts_by_parsed_value(read_rows, orders):
    assert read_item_order(read_rows, *orders) == "120"


def test_ambiguous_dates_raise_only_if_order_differs(read_rows, get_read_error):
    assert read_item_order(read_rows, "05/03/2024", "04/03/2024") == "10"
    ambiguous = ("01/02/2024", "02/01/2024")
    assert "date_format=" in get_read_error(build_csv(*ambiguous))
    assert read_item_order(read_rows, *ambiguous, date_format="%d/%m/%Y") == "10"
    assert read_item_order(read_rows, *ambiguous, date_format="month-first") == "01"


def test_two_digit_dashed_dates_may_be_year_first(read_rows, get_read_error):
    ambiguous = ("24-03-13", "23-03-14")
    assert "date_format=" in get_read_error(build_csv(*ambiguous))
    assert read_item_order(read_rows, *ambiguous, date_format="year-first") == "10"


def test_date_with_extra_digits_is_rejected(get_read_error):
    assert "row 2" in get_read_error(build_csv("2024-01-01 #2", "2024-01-01 #1"))


def test_mixed_field_orders_are_rejected(get_read_error):
    assert "row 3" in get_read_error(build_csv("13/03/2024", "03/14/2024"))
    assert "date_format=" in get_read_error(
        build_csv("13/03/2024", "14/03/2024"), date_format="%m/%d/%Y"
    )


def test_field_order_is_inferred_across_files(write_file):
    ambiguous = write_file(build_csv("01/02/2024", "02/01/2024"), "a.csv")
    unambiguous = write_file(build_csv("13/03/2024").replace("s,0", "s,2"), "b.csv")
    assert forreal.read([ambiguous, unambiguous]).to_frame()["item"].to_list() == ["1", "0", "2"]


@pytest.mark.parametrize("truncated", [("18:05.0", "59:10.0", "02:00.0"), ("1.7E+12",) * 3])
def test_truncated_timestamps_fall_back_to_row_numbers(read_rows, get_read_error, truncated):
    log = "Row,student,item,timestamp\n3,s,c,{}\n1,s,a,{}\n2,s,b,{}\n".format(*truncated)
    assert read_rows(log, "item") == ["a", "b", "c"]
    assert "order='none'" in get_read_error(build_csv(*truncated, header="timestamp"))


def test_date_and_time_columns_are_combined(read_rows):
    log = "student,item,date,time\ns,c,2024-03-02,08:00\ns,b,2024-03-01,10:00\ns,a,2024-03-01,9:00"
    assert read_rows(log, "item") == ["a", "b", "c"]


def test_counter_is_ignored_if_it_restarts(read_rows):
    assert read_rows(build_csv(2, 1, 3, header="trial"), "item") == ["1", "0", "2"]
    assert read_rows(build_csv(1, 2, 1, header="trial"), "item") == ["0", "1", "2"]


def test_missing_order_is_forward_filled_per_student(read_rows):
    log = "student,item,order\ns,c,5\nt,x,1\ns,d,\ns,a,2\ns,b,\nu,y,\nu,z,\n"
    assert "".join(read_rows(log, "item")) == "abcdxyz"


def test_tied_and_constant_order_preserve_row_order(read_rows):
    assert read_item_order(read_rows, 2, 1, 2, 1) == "1302"
    assert read_rows(build_csv(0, 0, 0), "order") == [1, 2, 3]


@pytest.mark.parametrize("cell", ["soon", "inf"])
def test_invalid_order_error_names_row(get_read_error, cell):
    assert "row 4" in get_read_error(build_csv(1, 2, cell))


@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from([-1, 0, 0.5, 2, 3, 1e12])), min_size=1),
    st.booleans(),
)
def test_compute_sort_indices_matches_lexsort(pairs, is_grouped):
    pairs = sorted(pairs, key=lambda pair: (-pair[0], pair[1])) if is_grouped else pairs
    students, order = (np.array(column) for column in zip(*pairs, strict=True))
    indices = compute_sort_indices(students.astype(np.int32), order.astype(float))
    indices = np.arange(len(pairs)) if indices is None else indices
    assert indices.tolist() == np.lexsort((order, students)).tolist()


def test_leading_space_in_date_is_ignored(read_rows):
    log = "student,item,order\ns,late,2024-04-02 09:00:00\ns,early,2024-03-12 09:00:00\n"
    assert read_rows(log.replace(",", ", "), "item", "order") == read_rows(log, "item", "order")
    assert read_rows(log.replace(",", ", "), "item") == ["early", "late"]
