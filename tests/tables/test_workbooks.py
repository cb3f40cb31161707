import io
import struct
import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook
from openpyxl.styles import Font

from crossfix.errors import TableError
from crossfix.tables import read_table


@pytest.fixture
def workbook():
    book = Workbook()
    book.active.append(["lat", "lon"])
    book.active.append([1, 2])
    return book


@pytest.mark.parametrize("cell", ["XFD1048576", "ZZ99999", "Z1000000"])
@pytest.mark.parametrize("value", ["x", 1])
def test_a_far_stray_cell_is_refused_whatever_size_the_sheet_states(
    workbook, tmp_path, cell, value
):
    workbook.active[cell] = value
    workbook.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(f"A1:{cell}".encode(), b"A1:B2"))
    with pytest.raises(TableError, match="stray cell"):
        read_table(tmp_path / "t.xlsx")


def test_a_far_cell_that_only_has_a_style_does_no_harm(workbook, tmp_path):
    workbook.active["XFD1048576"].font = Font(bold=True)
    workbook.active["C900"] = "note"
    workbook.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx").index.tolist() == [2, 900]


@pytest.mark.parametrize(
    ("name", "member", "content"),
    [
        (
            "t.ods",
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="900000"/><table:table-row>'
            '<table:table-cell table:number-columns-repeated="999"/>'
            '<table:table-cell office:value-type="float"/></table:table-row></table:table>',
        ),
        (
            "t.xlsb",
            "xl/worksheets/sheet1.bin",
            b"\x81\x01\x00\x94\x01\x10" + struct.pack("<4I", 0, 900_000, 0, 999),
        ),
    ],
)
def test_the_other_formats_are_measured_too(tmp_path, name, member, content):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr(member, content)
    with pytest.raises(TableError, match="row 900,001 and column 1,000"):
        read_table(tmp_path / name)


def test_cells_of_every_type_keep_their_lines_wherever_the_table_starts(tmp_path):
    book = Workbook()
    values = ["id", 7, 1615483699314624.0, -0.17, "007", True, datetime(2024, 1, 2, 3, 4)]
    for line, value in enumerate(values, start=4):
        book.active.cell(line, 3, value)
    book.save(tmp_path / "t.xlsx")
    assert read_table(tmp_path / "t.xlsx")["id"].to_dict() == {
        5: "7", 6: "1615483699314624", 7: "-0.17", 8: "007", 9: "True", 10: "2024-01-02 03:04:00",
    }  # fmt: skip


def test_a_second_sheet_with_the_columns_is_named(workbook, tmp_path, caplog):
    workbook.copy_worksheet(workbook.active).title = "Day 2"
    workbook.save(tmp_path / "t.xlsx")
    assert len(read_table(tmp_path / "t.xlsx", required=["lat", "lon"])) == 1
    assert "'Day 2'" in caplog.text
