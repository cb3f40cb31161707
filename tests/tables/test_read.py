import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from openpyxl import Workbook

from crossfix.errors import TableError
from crossfix.geo.vector import MAX_BYTES
from crossfix.tables import grids, read_table, sheet_names, write_table

REQUIRED = ("image", "lat", "lon")
ROWS = [
    {"image": "café.jpg", "lat": "51.5", "lon": "-0.17"},
    {"image": "NA", "lat": "7", "lon": ""},
]


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", required=REQUIRED):
        (tmp_path / "t.csv").write_bytes(text.encode(encoding))
        return read_table(tmp_path / "t.csv", required=required)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "image,lat,lon\ncafé.jpg,51.5,-0.17\nNA,7,\n",
        "\ufeffImage;LAT; Lon \r\ncafé.jpg ;51.5;-0.17\r\nNA;7",
        "File Name\tLatitude\tlng\rcafé.jpg\t51.5\t-0.17\rNA\t7\t",
        "sep=|\nimage|lat|lon\ncafé.jpg|51.5|-0.17\nNA|7|",
        "Survey, May, 2024\n\nimage;lat;lon\ncafé.jpg;51.5;-0.17\n;;\nimage;lat;lon\nNA;7;",
        ',image,,lat,lon,\n, "café.jpg",,51.5,-0.17,\n,NA,,7,,,,\n',
        "image   lat  lon\ncafé.jpg 51.5 -0.17\nNA 7",
    ],
)
def test_text_as_people_save_it(read, text):
    assert read(text).to_dict("records") == ROWS


@pytest.mark.parametrize(
    ("mark", "encoding"), [("", "cp1252"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
)
@pytest.mark.parametrize("before", [0, 3000])
def test_the_encodings_that_excel_saves(read, mark, encoding, before):
    rows = "plain.jpg\t1\t2\r\n" * before + "Muñoz – 5 €.jpg\t45° 25’\t2"
    table = read(f"{mark}image\tlat\tlon\r\n{rows}", encoding)
    assert table.iloc[-1].tolist() == ["Muñoz – 5 €.jpg", "45° 25’", "2"]


@given(st.text(st.characters(codec="utf-8", min_codepoint=0xA1)))
@example("Ã©§¶¤")
@example("coding: cp1252 é")
def test_valid_utf_8_is_never_read_as_anything_else(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "utf-8.csv"
    path.write_text(f"a,b\n({text}),1", encoding="utf-8")
    assert read_table(path, required=["a", "b"])["a"].tolist() == [f"({text})"]


def test_bytes_that_fit_no_encoding_are_refused_with_the_remedy(read):
    with pytest.raises(TableError, match="save it as CSV UTF-8"):
        read("image,lat,lon\n東京、.jpg,1,2", "shift_jis")


def test_json_reads_back_as_it_was_written(tmp_path):
    frame = pd.DataFrame({"Image": ["café.jpg", "NA"], "lat": [51.5, 7], "lon": [-0.17, None]})
    write_table(frame, path := tmp_path / "t.json")
    assert read_table(path).to_dict("records") == [ROWS[0], ROWS[1] | {"lat": "7.0"}]
    for text in "[1, 2]", '[{"a": 1}', '[["a"]]':
        path.write_text(text)
        with pytest.raises(TableError, match="no JSON list of rows"):
            read_table(path)


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "json"])
@pytest.mark.parametrize("limit", ["MAX_COLUMNS", "MAX_CELLS"])
def test_a_table_of_too_many_cells_is_refused(tmp_path, monkeypatch, kind, limit):
    frame, path = pd.DataFrame(ROWS), tmp_path / f"t.{kind}"
    frame.to_excel(path) if kind == "xlsx" else write_table(frame, path)
    monkeypatch.setattr(grids, limit, 2)
    with pytest.raises(TableError, match="over the limit"):
        read_table(path)


def test_ids_and_column_names_are_matched_as_they_look_but_paths_stay(read):
    name = "Jose\u0301\u00a01"
    table = read(f"id,image,La\u0308nge\n{name},{name},1\nb,c,2", required=["id"])
    assert table.to_dict("list") == {
        "id": ["José 1", "b"],
        "image": [name, "c"],
        "länge": ["1", "2"],
    }


def test_the_index_is_the_line_number(read):
    assert read('sep=,\nTitle\nimage,lat,lon\n"a\nb",1,2\n\nc,3,4\n').index.tolist() == [4, 7]


def test_an_alias_yields_to_the_proper_name(read):
    table = read("path,image,lat,lon,License,Compass Angle\np,i,1,2,MIT,3")
    assert table.columns.tolist() == ["path", "image", "lat", "lon", "licence", "heading"]


def test_photo_stands_for_image_only_when_image_is_required(read):
    assert "image" in read("photo,lat,lon\na,1,2")
    assert "photo" in read("photo;lat;lon\na;1,5;2,5", required=())


def test_a_header_alone_is_a_table_without_rows(read):
    assert read("image,lat,lon\n").shape == (0, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        ("image,North,East\na,1,2", r"no column lat or lon \(found: image, North, East\)"),
        ('image,lat,lon\n"a,1,2\nb,3,4\n', "line 2, has a stray or unclosed quote"),
        ("image,lat,lon,lat\na,1,2,3", "two different columns lat"),
    ],
)
def test_refuses_with_the_cause(read, text, cause):
    with pytest.raises(TableError, match=cause):
        read(text)


@pytest.mark.parametrize("name", ["t.xlsx", "t.ods", "t.parquet", "t.csv"])
def test_missing_damaged_and_huge_files(tmp_path, name):
    path = tmp_path / name
    with pytest.raises(TableError, match="does not exist"):
        read_table(path)
    path.write_bytes(bytes(range(256)))
    with pytest.raises(TableError, match=name):
        read_table(path, required=REQUIRED)
    with path.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(TableError, match="500 MB"):
        read_table(path)


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    workbook, path = Workbook(), tmp_path / "t.XLSX"
    workbook.create_sheet("Notes").append(["Read me"])
    sheet = workbook.create_sheet("Data")
    for row in [[], ["Survey"], REQUIRED, ["café.jpg", 51.5, -0.17], ["NA", 7, None]]:
        sheet.append(row)
    workbook.save(path)
    assert sheet_names(path) == ["Sheet", "Notes", "Data"]
    assert read_table(path, required=REQUIRED).to_dict("index") == {4: ROWS[0], 5: ROWS[1]}
    assert read_table(path, sheet="Notes").columns.tolist() == ["read_me"]
    with pytest.raises(TableError, match="choose one of Sheet, Notes, Data"):
        read_table(path, sheet="Other")


def test_parquet(tmp_path):
    frame = pd.DataFrame({"Image": ["café.jpg", "NA"], "lat": [51.5, 7], "lon": [-0.17, None]})
    frame.set_axis(["a", "b"]).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", required=REQUIRED).to_dict("records") == ROWS
