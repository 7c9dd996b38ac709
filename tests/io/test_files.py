"""Reading each file type, its common variants, and frames."""

import gzip
import io
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

import forreal
from forreal._utils import limits
from forreal.cli.main import run_command_line
from forreal.io.readers import files
from forreal.io.table import SourceLocations, Table

CLEAN_CSV = """student,item,skill,correct,seconds,order
José,première question,addition élémentaire,1,12.5,2
José,deuxième question,addition élémentaire,0,7.25,1
Zoë,première question,géométrie,1,3.5,1
"""
HEADER, BODY = CLEAN_CSV.split("\n", 1)
FILE_VARIANTS = {
    "semicolons": CLEAN_CSV.replace(",", ";").replace(".", ",").encode(),
    "tabs": CLEAN_CSV.replace(",", "\t").encode(),
    "pipes": CLEAN_CSV.replace(",", "|").encode(),
    "byte-order mark": CLEAN_CSV.encode("utf-8-sig"),
    "UTF-16": CLEAN_CSV.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "Windows-1252": CLEAN_CSV.encode("cp1252"),
    "CRLF": CLEAN_CSV.replace("\n", "\r\n").encode(),
    "CR": CLEAN_CSV.replace("\n", "\r").encode(),
    "titles": f'Student report, "autumn\n\nStudent:,all\n,,,,,\n{CLEAN_CSV}'.encode(),
    "numbered title": f"Quiz 1\n{CLEAN_CSV}".encode(),
    "separator line": f"sep=;\n{CLEAN_CSV.replace(',', ';')}".encode(),
    "empty rows": CLEAN_CSV.replace("\n", "\n\n,,,,,\n  \n").encode(),
    "header case": f"{HEADER.upper().replace(',', ' , ')}\n{BODY}".encode(),
    "trailing delimiters": f"{HEADER}\n{BODY.replace(chr(10), ',,' + chr(10))}".encode(),
    "spaced quotes": "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in CLEAN_CSV.splitlines()
    ).encode(),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
}


def read_clean_frame(write_file):
    return forreal.read(write_file(CLEAN_CSV, "clean.csv")).to_frame()


@pytest.mark.parametrize("variant", FILE_VARIANTS)
def test_file_variant_equals_clean_file(write_file, variant):
    log = forreal.read(write_file(FILE_VARIANTS[variant]))
    assert_frame_equal(log.to_frame(), read_clean_frame(write_file))
    assert (log.read_report.rows_read, log.read_report.dropped) == (3, ())


@pytest.mark.parametrize(
    "extra_row", ["Total,,,2,23.25,", HEADER, "Exported on Monday", "31,7,,,23.25,"]
)
def test_non_attempt_row_is_dropped_and_counted(write_file, extra_row):
    log = forreal.read(write_file(f"{CLEAN_CSV}{extra_row}\n"))
    assert_frame_equal(log.to_frame(), read_clean_frame(write_file))
    assert [(issue.count, issue.example_row) for issue in log.read_report.dropped] == [(1, 5)]


def test_late_non_ascii_character_is_decoded_as_utf8(read_rows):
    assert read_rows("student,correct\n" + "a,1\n" * 100_000 + "é,1\n", "student")[-1] == "é"


def test_encoding_option_overrides_detection(read_rows, get_read_error):
    log = "student\nČech\n".encode("cp1250")
    assert read_rows(log, "student", encoding="cp1250") == ["Čech"]
    assert "encoding=" in get_read_error(log, encoding="utf-8")


def test_cells_may_contain_quotes_and_line_breaks(read_rows):
    log = 'student,item,note\ns,"a, ""b""","x\ny"\ns,5" nail,z\ns,6" nail,z\n'
    assert read_rows(log, "item") == ['a, "b"', '5" nail', '6" nail']


@pytest.mark.parametrize("line", ["s,a,b,1,x", 's,"a,1,x\ns,b,1,x'])
def test_malformed_row_error_names_row_despite_unused_columns(get_read_error, line):
    assert "row 4" in get_read_error(f"Title\nstudent,item,correct,note\ns,a,1,x\n{line}\n")


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as workbook:
        for name, lines in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row, cells in enumerate(lines):
                sheet.write_row(row, 1, cells)
    return path


def test_workbook_with_titles_and_mixed_types_is_read(tmp_path):
    log = [
        [],
        ["Class 7"],
        ["Student", "Correct"],
        ["007", True],
        [7, 0],
        [123456789012, "no"],
        [None, 1],
    ]
    path = write_workbook(tmp_path / "a.xlsx", notes=[["Read me"]], log=log)
    result = forreal.read(path)
    assert result.to_frame().select("student", "correct").rows() == [
        ("007", 1),
        ("123456789012", 0),
        ("7", 0),
    ]
    assert result.read_report.dropped[0].example_row == 7


def test_ambiguous_sheet_requires_sheet_option(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", one=[["student"], ["a"]], two=[["student"], ["b"]])
    with pytest.raises(forreal.InputError, match="sheet="):
        forreal.read(path)
    assert forreal.read(path, sheet="two").student.names.to_list() == ["b"]


def test_json_lines_accepts_mixed_types_and_lists(read_rows):
    log = """
        {"student": 7, "correct": true, "skills": ["a", "b"]}
        {"student": "007", "correct": false, "seconds": NaN, "skills": ["a"], "item": "late"}
    """
    assert read_rows(log, "student", "item", "skill", "correct") == [
        ("007", "late", "a", 0),
        ("7", None, "a", 1),
        ("7", None, "b", 1),
    ]


def test_standard_input_accepts_gzip(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FILE_VARIANTS["gzip"])))
    assert run_command_line(["inspect", "-"]) == 0
    assert "3 attempts by 2 students" in capsys.readouterr().out


def test_multiple_files_are_concatenated(write_file):
    first, *other_rows = BODY.splitlines()
    first_path = write_file(
        f"user,problem,kc,outcome,duration_ms,order\n{first.replace('12.5', '12500')}",
        "a.csv",
    )
    second_path = write_file("\n".join([HEADER, *other_rows]), "b.csv")
    assert_frame_equal(
        forreal.read([first_path, second_path]).to_frame(), read_clean_frame(write_file)
    )
    with pytest.raises(forreal.InputError, match="twice"):
        forreal.read([first_path, first_path])


def test_pandas_frame_with_duplicate_index_is_read_unmodified():
    frame = pd.DataFrame(
        {
            "student": [1, "a", 1, None],
            "item": [2.0, 1.0, None, 1.0],
            "correct": [True, None, 0, 1],
            "order": pd.to_datetime(["2024-03-02", "2024-03-01", "2024-03-01", None], utc=True),
            "seconds": pd.to_timedelta([1, 2, 3, 4], "s"),
            "unsupported": [{}, object(), [], 1],
        },
        index=[5, 5, 0, 5],
    )
    original = frame.copy()
    log = forreal.read(frame).to_frame().select("student", "item", "correct", "seconds")
    assert log.rows() == [("1", None, 0, 3), ("1", "2", 1, 1), ("a", "1", None, 2)]
    pd.testing.assert_frame_equal(frame, original)


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.lazy(),
        lambda frame: frame.cast({"student": pl.Categorical, "correct": pl.Boolean}),
        lambda frame: pa.table(frame.to_dict(as_series=False)),
        lambda frame: frame.to_pandas().set_index("student").astype({"skill": "category"}),
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype(object),
    ],
)
def test_frame_types_give_same_log(write_file, convert):
    assert_frame_equal(
        forreal.read(convert(pl.read_csv(CLEAN_CSV.encode()))).to_frame(),
        read_clean_frame(write_file),
    )


def test_run_encoded_text_ids_are_factorized():
    students = pl.Series(["b", None, "a", "b"]).gather([row // 30_000 for row in range(120_000)])
    log = forreal.read({"student": students, "correct": [1] * 120_000})
    assert log.student.to_series().rle().to_list() == [
        {"len": 30_000, "value": "a"},
        {"len": 60_000, "value": "b"},
    ]


def test_log_does_not_share_memory_with_frame():
    frame = pd.DataFrame({"student": [1, 1], "order": [1.0, 2.0], "log_time": [1.0, 2.0]})
    log = forreal.read(frame)
    frame.loc[0, ["order", "log_time"]] = 9.0
    assert (log.order[0], log.log_time[0]) == (1, 1)


PNG_BYTES = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"student,correct\n", "no rows"),
        (PNG_BYTES, "image/png"),
        (FILE_VARIANTS["gzip"][:-9], "damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "damaged workbook"),
        (b'{"student": 1}\n{"student"', "row 2"),
        (b"Dear all,\nhere is the log.\n", "--student"),
    ],
)
def test_invalid_file_exits_2_with_one_line(write_file, capsys, content, cause):
    assert run_command_line(["inspect", str(write_file(content))]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert "log.csv" in line and cause in line


def test_invalid_path_exits_2_with_one_line(write_file, tmp_path, capsys):
    log = str(write_file(CLEAN_CSV))
    for arguments in (
        [str(tmp_path / "absent.csv")],
        [str(tmp_path)],
        [log, "-o", str(tmp_path / "absent" / "clean.csv")],
        [log, "-o", log],
    ):
        assert run_command_line(["inspect", *arguments]) == 2
        assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize(
    ("limit", "name"),
    [
        ("ROWS", "log.parquet"),
        ("ROWS", "log.csv"),
        ("ITEMS", "log.csv"),
        ("UNPACKED_BYTES", "log.csv.gz"),
        ("UNPACKED_BYTES", "log.xlsx"),
        ("SHEET_CELLS", "log.xlsx"),
    ],
)
def test_exceeding_limit_raises(monkeypatch, tmp_path, limit, name):
    path = forreal.read({"student": ["s"] * 2000, "item": range(2000)}).save(tmp_path / name)
    maximum = path.stat().st_size if limit == "UNPACKED_BYTES" else 1000
    monkeypatch.setattr(limits, limit, limits.Limit(maximum, "things"))
    with pytest.raises(forreal.InputError, match=f"the limit is {maximum:,}"):
        forreal.read(path)


def test_saved_workbook_has_no_formulas_or_links(tmp_path):
    items = ["=1+1", "{=1+1}", "mailto:nobody", "@x"]
    path = forreal.read({"student": ["s"] * 4, "item": items}).save(tmp_path / "log.xlsx")
    sheet = zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    assert b"<f" not in sheet and b"hyperlink" not in sheet
    assert forreal.read(path).to_frame()["item"].to_list() == items


def test_interrupted_save_preserves_existing_file(write_file, monkeypatch):
    def raise_interrupt(frame, file, **_):
        file.write(b"stud")
        raise KeyboardInterrupt

    log, existing_path = forreal.read({"student": ["s"]}), write_file("whole")
    monkeypatch.setattr(pl.DataFrame, "write_csv", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        log.save(existing_path)
    assert [path.read_text() for path in existing_path.parent.iterdir()] == ["whole"]


def test_registered_reader_handles_its_file_type(write_file, monkeypatch):
    class StudentListReader:
        is_text = False

        def can_read(self, head, options):
            return head.startswith(b"\0LIST")

        def read_table(self, source, options):
            students = source.read_bytes().decode().split()[1:]
            return Table(["student"], SourceLocations(source.name), pl.LazyFrame({"": students}))

    monkeypatch.setattr(files, "READERS", (StudentListReader(), *files.READERS))
    for content in (b"\0LIST ann bob", gzip.compress(b"\0LIST ann bob")):
        assert forreal.read(write_file(content)).student.names.to_list() == ["ann", "bob"]
    assert forreal.read(write_file(CLEAN_CSV)).attempt_count == 3


def test_binary_readers_precede_text_readers():
    is_text = [reader.is_text for reader in files.READERS]
    assert is_text == sorted(is_text)
