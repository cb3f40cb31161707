import pandas as pd
import pytest

from crossfix.errors import TableError
from crossfix.sources.triplets import COLUMNS, read_triplets

PLACES = [(29.7604271, -95.3698034), (29.7704276, -95.3598038), (30.1234567, -94.7654321)]
NAMES = [f"{lat}, {lon}.jpg" for lat, lon in PLACES]


@pytest.fixture
def table(tmp_path):
    """Writes triplets.csv beside the files p.jpg, s.jpg and a.jpg."""
    for name in "psa":
        (tmp_path / f"{name}.jpg").touch()

    def write(*lines):
        (tmp_path / "triplets.csv").write_text("\n".join(lines))
        return tmp_path / "triplets.csv"

    return write


@pytest.fixture
def layout(tmp_path):
    for folder in "VGI", "svi", "Rsi":
        (tmp_path / folder).mkdir()
        for name in NAMES:
            (tmp_path / folder / name).touch()
    return tmp_path


def write_workbook(path, **columns):
    rows = pd.DataFrame({"Disaster Type": ["Flood", "Fire", "Wind"], **columns})
    with pd.ExcelWriter(path) as workbook:
        rows[:2].to_excel(workbook, sheet_name="80%train", index=False)
        rows[2:].assign(Note="late").to_excel(workbook, sheet_name="20%test", index=False)
    return path


def test_a_table_or_its_folder_gives_paths_numbers_and_other_columns(table, tmp_path):
    path = table(
        "Year,Photo,Street,Latitude,Longitude,Heading",
        "2019,p.jpg,s.jpg,51.5,-0.1,-90",
        ",p.jpg,s.jpg,51.6,-0.1,",
    )
    rows = read_triplets(path)
    assert list(rows.columns) == [*COLUMNS, "year"]
    first = ["2", tmp_path / "p.jpg", tmp_path / "s.jpg", None, 51.5, -0.1, 270, "", "2019"]
    assert rows.loc[0].tolist() == first
    assert rows.heading.isna().tolist() == [False, True]
    assert rows.equals(read_triplets(tmp_path))


def test_bad_rows_are_named_and_the_others_load(table, caplog):
    path = table(
        "id,photo,street,aerial,lat,lon",
        "a,p.jpg,s.jpg,a.jpg,999,1",
        "b,lost.jpg,s.jpg,a.jpg,50,1",
        "c,p.jpg,,,50,1",
        "d,p.jpg,gone.jpg,a.jpg,50,1",
        "d,p.jpg,s.jpg,,50,1",
        "d-2,p.jpg,s.jpg,,50,1",
        ",p.jpg,s.jpg,,50,1",
    )
    rows = read_triplets(path)
    assert rows.id.tolist() == ["d", "d-2", "d-2-2", "8"]
    assert rows.index.equals(pd.RangeIndex(4))
    assert (rows.street[0], rows.aerial[1]) == (None, None)
    for words in "line 2, skipped", "line 3, skipped", "neither a street", "gone.jpg", "repeated":
        assert words in caplog.text


def test_split_words(table):
    words = ["Training", "80%train", "VAL", "valid", "dev", "Test", ""]
    path = table("photo,aerial,lat,lon,split", *(f"p.jpg,a.jpg,50,1,{word}" for word in words))
    assert read_triplets(path).split.tolist() == ["train"] * 2 + ["validation"] * 3 + ["test", ""]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["photo,aerial,lat,lon,split", "p.jpg,a.jpg,50,1,tset"], "line 2, has the split 'tset'"),
        (["photo,lat,lon", "p.jpg,50,1"], "neither a street nor an aerial column"),
        (["photo,aerial,lat,lon", "lost.jpg,a.jpg,50,1"], "no usable triplet"),
        (["photo,aerial,lat,lon"], "no usable triplet"),
    ],
)
def test_unusable_tables_are_errors(table, lines, message):
    with pytest.raises(TableError, match=message):
        read_triplets(table(*lines))


@pytest.mark.parametrize(
    "columns",
    [
        {"Bild": [f"D:\\data\\VGI\\{name}" for name in NAMES]},
        {"Latitude": [lat for lat, _ in PLACES], "Longitude": [lon for _, lon in PLACES]},
        {"Y": [round(lat, 4) for lat, _ in PLACES], "X": [round(lon, 4) for _, lon in PLACES]},
        {"lat": [lat + 3e-8 for lat, _ in PLACES], "lon": [lon for _, lon in PLACES]},
    ],
)
def test_the_authors_workbook_is_matched_by_name_or_position(layout, columns):
    workbook = write_workbook(layout / "split.xlsx", Street="Main St", **columns)
    (layout / "svi" / NAMES[1]).unlink()
    rows = read_triplets(layout)
    assert rows.photo.tolist() == [layout / "VGI" / name for name in NAMES]
    assert rows.street.tolist() == [layout / "svi" / NAMES[0], None, layout / "svi" / NAMES[2]]
    assert list(zip(rows.lat, rows.lon, strict=True)) == PLACES
    assert rows.split.tolist() == ["train", "train", "test"]
    assert rows.id.tolist() == ["train-2", "train-3", "test-2"]
    kept = rows[["disaster_type", "note", "workbook_street"]]
    assert kept.loc[0].tolist() == ["Flood", "", "Main St"]
    assert rows.equals(read_triplets(workbook))


def test_a_row_without_its_photo_does_not_take_a_neighbours(layout, caplog):
    write_workbook(layout / "split.xlsx", file=[NAMES[0], "29.7704376, -95.3598038.jpg", NAMES[2]])
    assert [photo.name for photo in read_triplets(layout).photo] == NAMES[::2]
    assert "80%train, line 3, skipped" in caplog.text
    assert f"1, such as {NAMES[1]}" in caplog.text


def test_folders_without_a_workbook_have_no_split(layout, caplog):
    (layout / "svi").rename(layout / "other")
    (layout / "VGI" / "IMG_1.jpg").touch()
    rows = read_triplets(layout)
    assert (rows.split.tolist(), rows.street.tolist()) == ([""] * 3, [None] * 3)
    assert "no split is given" in caplog.text
    assert "IMG_1.jpg skipped" in caplog.text


def test_unusable_folders_are_errors(layout):
    with pytest.raises(TableError, match="no folder VGI"):
        read_triplets(layout / "svi")
    write_workbook(layout / "split.xlsx", number=[1, 2, 3])
    with pytest.raises(TableError, match=r"No row of .* \(columns: disaster_type, number\)"):
        read_triplets(layout)
    write_workbook(layout / "copy.xlsx")
    with pytest.raises(TableError, match="several split workbooks"):
        read_triplets(layout)
