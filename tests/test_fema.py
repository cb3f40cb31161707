import pytest

from crossfix import fema


@pytest.mark.parametrize(
    ("read", "names"),
    [
        (fema.hazard, fema.HAZARDS),
        (fema.lifeline, fema.LIFELINES),
        (fema.damage, fema.DAMAGE),
        (fema.precision, fema.PRECISIONS),
        (fema.tag, fema.TAGS),
    ],
)
def test_a_name_is_known_however_it_is_written(read, names):
    assert [read(name.upper().replace(" ", "_")) for name in names] == list(names)
    assert read("") == read("teapot") == ""


def test_the_codes_of_the_archive_are_known():
    codes = "Safety_Security Food_Water_Shelter Health_Medical Energy Communications"
    codes += " Transportation Hazmat Water_Systems"
    assert [fema.lifeline(code) for code in codes.split()] == list(fema.LIFELINES)
    unknown = ["Others/Unknown", "Other / Unknown", "Other and Unknown"]
    assert set(map(fema.hazard, unknown)) == {"Other or Unknown"}
    assert fema.tag("Non_Residential_Property") == "Commercial Property"
    assert fema.tag("boats_waterways") == "Boats and Waterway"
