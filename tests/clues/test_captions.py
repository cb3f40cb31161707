import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossfix.clues.lookup import area_named
from crossfix.clues.search import MAX_CONFIDENCE, search_for
from crossfix.errors import MapError
from crossfix.locate.confidence import LIKELY
from crossfix.osm.build import build_map
from crossfix.osm.gazetteer import Gazetteer
from crossfix.osm.names import key_of


def spots(gazetteer, caption, top=3):
    return search_for(gazetteer, [caption]).spots(top)


@pytest.mark.parametrize(
    ("caption", "east", "north", "within"),
    [
        ("Water over the road at 14th and U", 400, 200, 20),
        ("flooding at 14th & u st nw!!", 400, 200, 20),
        ("FOURTEENTH ST. N.W. AT U STREET IS CLOSED", 400, 200, 20),
        ("Rescue - E090 - Mill Rd - Pennsylvania Ave - 11:47", 800, 400, 20),
        ("stuck on Mill Rd &amp; Penn Ave", 800, 400, 20),
        ("tree down, mill rd/PA Ave", 800, 400, 20),
        ("Pensylvania Avenue and 13th Stret", 200, 400, 20),
        ("#MillRoad at #pennsylvaniaave", 800, 400, 20),
        ("14 th & U", 400, 200, 20),
        ("Penn and 13th is under water", 200, 400, 20),
        ("Mill Rd j/w Pennsylvania Ave", 800, 400, 20),
        ("MLK Blvd and 15th", 600, 800, 20),
        ("st marys ln at 12th", 0, 600, 20),
        ("I-35 at Main St", 1200, 0, 20),
        ("IH35 northbound @ U Street", 1200, 200, 20),
        ("Hwy 8 and Pennsylvania", 1200, 400, 20),
        ("Otter Creek is over Main Street", 1000, 0, 30),
        ("U St between 13th and 14th", 300, 200, 90),
        ("between 14th and 15th on Pennsylvania Ave", 500, 400, 90),
        ("1400 block of U St", 500, 200, 90),
        ("2150 St Mary's Lane", 300, 610, 25),
        ("2153 Saint Marys Ln is on fire", 306, 610, 25),
        ("the 2000 block of St. Mary's Lane", 90, 610, 95),
        ("Grocer Gils on Pennsylvania Ave lost its roof", 700, 410, 30),
        ("at the pharmacy on MLK Blvd", 690, 805, 30),
        ("Shelter open at Hollis Vance Elementary", 70, 70, 60),
        ("Juniper Park is a lake", 300, 500, 80),
        ("Main St and Mill Rd in Brookvale", 20_200, 0, 20),
        ("Main St and Mill Rd, Ashford", 800, 0, 20),
        ("Can\u0303on\u00a0St and Main\u200b St", 19_800, 0, 20),
        ("canon st and main", 19_800, 0, 20),
        ("Brookvale is gone", 20_000, 0, 20),
    ],
)
def test_captions_as_people_write_them(gazetteer, map_town, caption, east, north, within):
    assert spots(gazetteer, caption)[0].position.distance_to(map_town.at(east, north)) < within


@pytest.mark.parametrize(
    "text",
    [
        "44.00123, -93.00456",
        "lat: 44.00123 lon: -93.00456",
        "44°00'04.4\"N 93°00'16.4\"W",
        "44.00123° N, 93.00456° W",
        "https://www.google.com/maps?q=44.00123,-93.00456",
    ],
)
def test_pasted_positions(gazetteer, text):
    best = spots(gazetteer, f"We are here {text}. Send a boat")[0]
    assert (best.position.lat, best.position.lon) == pytest.approx((44.00123, -93.00456), abs=1e-4)
    assert 0.6 < best.confidence < LIKELY
    assert best.radius < 200


@pytest.mark.parametrize(
    "caption",
    [
        "",
        "The water is rising and I need help",
        "so much water, stay safe u guys",
        "@JuniperPark @Brookvale thanks https://example.org/Pennsylvania-Avenue",
        "He made a U-turn 14 times and drove north",
        "at the pharmacy",
        "Tidwell Rd at Beltway 9",
    ],
)
def test_words_that_name_no_place(gazetteer, caption):
    assert not spots(gazetteer, caption)


def test_vaguer_words_give_less_confidence_and_a_wider_radius(gazetteer):
    junction, street = (spots(gazetteer, text)[0] for text in ("at 14th and U", "on U Street"))
    assert junction.confidence > 0.4 > 0.2 > street.confidence
    assert junction.radius < 250 < street.radius
    assert junction.quotes == ["14th and U"]
    assert spots(gazetteer, "Brookvale")[0].radius >= 1000


def test_a_chain_alone_offers_each_branch_and_trusts_none(gazetteer):
    branches = spots(gazetteer, "Looting at Grocer Gil's")
    assert len(branches) == 3
    assert branches[0].confidence < 0.4


def test_streets_that_the_map_lacks_lower_the_confidence(gazetteer):
    alone, mixed = (spots(gazetteer, f"14th and U{more}")[0] for more in ("", ", off Tidwell Rd"))
    assert mixed.confidence < alone.confidence


def test_a_hint_chooses_between_namesakes(gazetteer, map_town):
    for name, east in ("Ashford", 800), ("Brookvale", 20_200):
        search = search_for(gazetteer, ["Main St and Mill Rd"], area=area_named(gazetteer, name))
        assert search.spots(1)[0].position.distance_to(map_town.at(east, 0)) < 20


def test_choosing_cells_first_finds_the_same_spot(gazetteer, map_town, monkeypatch):
    monkeypatch.setattr("crossfix.clues.search._MOST_SITES", 20)
    monkeypatch.setattr("crossfix.clues.search._CELLS_SEARCHED", 1)
    best = spots(gazetteer, "Main St and Mill Rd in Brookvale")[0]
    assert best.position.distance_to(map_town.at(20_200, 0)) < 20


PIECES = "14th U St and at between block of 1400 # @ , . / - ' \" % _ ; \0 ² ٣ \ud800 Main north 35"


@given(st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=6), max_size=14), st.booleans())
def test_any_text_gives_ordered_doubtful_spots(gazetteer, pieces, spaced):
    found = spots(gazetteer, (" " if spaced else "").join(pieces))
    confidences = [spot.confidence for spot in found]
    assert confidences == sorted(confidences, reverse=True)
    assert all(0 < spot.confidence <= MAX_CONFIDENCE and spot.radius > 0 for spot in found)


@pytest.mark.parametrize("piece", ["14th and U ", "#mainmainmain", "1.2345", "a.", "Mill Rd, "])
def test_a_huge_caption_is_quick(gazetteer, piece):
    start = time.process_time()
    spots(gazetteer, piece * 200_000)
    assert time.process_time() - start < 1


@pytest.mark.parametrize(
    ("name", "inside", "outside"),
    [
        ("Ashford", (1500, 1500), (2200, 0)),
        ("juniper park", (300, 500), (700, 500)),
        ("U St", (1300, 250), (1300, 400)),
        ("14th and U", (400, 250), (400, 400)),
        ("Main St, Brookvale", (19_550, 50), (400, 0)),
        ("2150 St Marys Lane", (300, 650), (0, 600)),
    ],
)
def test_an_area_by_name(gazetteer, map_town, name, inside, outside):
    area, positions = area_named(gazetteer, name), [map_town.at(*inside), map_town.at(*outside)]
    assert [bool(area.contains(p.lat, p.lon)) for p in positions] == [True, False]


@pytest.mark.parametrize("name", ["Main Street", "Main St and Mill Rd", "Grocer Gil's"])
def test_an_ambiguous_name_lists_the_choices(gazetteer, name):
    with pytest.raises(MapError, match="several places") as raised:
        area_named(gazetteer, name)
    assert "Ashford (4" in str(raised.value)
    assert "Brookvale (4" in str(raised.value)


@pytest.mark.parametrize("name", ["Atlantis", "U St, Atlantis", "'; DROP TABLE names; --"])
def test_an_unknown_name_is_refused(gazetteer, name):
    with pytest.raises(MapError, match="no place called"):
        area_named(gazetteer, name)


@pytest.mark.parametrize("written", ["twenty-third st", "Twenty Third Street"])
def test_a_spelled_ordinal_is_its_number(written):
    assert key_of(written) == key_of("23rd St")


def test_a_stray_way_does_not_hide_the_street_whose_short_name_it_has(map_town, tmp_path):
    extract = map_town.write(tmp_path / "towns.osm")
    stray = '<way id="999"><nd ref="1"/><nd ref="3"/><tag k="highway" v="service"/>'
    extract.write_text(
        extract.read_text("utf-8").replace(
            "</osm>", f'{stray}<tag k="name" v="Mill"/></way></osm>'
        ),
        "utf-8",
    )
    build_map([extract], tmp_path / "map.sqlite")
    best = spots(Gazetteer(tmp_path / "map.sqlite"), "at Mill and Pennsylvania Ave")[0]
    assert best.position.distance_to(map_town.at(800, 400)) < 20
