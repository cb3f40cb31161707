"""The workspace shows a photo from the air beside the imagery that is warped to match it."""

import io

from PIL import Image

from crossfix import AerialView, Candidate, Footprint, Position, Reference, Result, Verdict


def test_each_date_of_the_imagery_is_drawn_for_the_stored_footprint(app, gallery):
    outline = [
        Position(lat=26.45 + north, lon=-81.95 + east)
        for north, east in [(0, 0), (0, 0.001), (0.001, 0)]
    ]
    footprint = Footprint(outline, 20, 150, 1.5, [[150, 0, -75], [0, 100, -50], [0, 0, 1]])
    found = Candidate(1, app.here, 0.95, Verdict.LIKELY, 30, basis="aerial", footprint=footprint)
    tile = Reference("aerial", "ab", 26.45, -81.95, None, "flight.tif", "NOAA", "Public domain")

    def aerial_views(candidate):
        assert (candidate.position, candidate.footprint) == (app.here, footprint)
        return [AerialView(Image.new("RGB", (side, 8)), tile, f"{side}") for side in (11, 12)]

    result = Result("photo", [found])
    gallery.locate, gallery.aerial_views = lambda *_, **__: result, aerial_views

    [shown] = app.status(app.held())["candidates"]
    assert len(shown["outline"]) == 3
    client = app.client("ana")
    for pane, width in ("street", 11), ("aerial", 12):
        assert (shown[pane]["label"], shown[pane]["credit"]) == (f"{width}", "NOAA · Public domain")
        assert Image.open(io.BytesIO(client.get(shown[pane]["url"]).content)).width == width
    for wrong in ("rank=1", "rank=2"), ("view=0", "view=x"):
        assert client.get(shown["street"]["url"].replace(*wrong)).status_code == 404
