"""Two synthetic towns as an OpenStreetMap file. Places are given in metres east and north.

Ashford has numbered streets every 200 m from x = 0, and named ones every 200 m from y = 0.
Brookvale lies 20 km to the east, and also has a Main Street and a Mill Road.
"""

from xml.sax.saxutils import quoteattr

from crossfix.geo import Position, offset

ORIGIN = Position(lat=44.0, lon=-93.0)
NUMBERED = ["12th Street Northwest", "13th Street Northwest", "14th Street Northwest"]
NUMBERED += ["15th Street Northwest", "Mill Road"]
NAMED = ["Main Street", "U Street Northwest", "Pennsylvania Avenue", "Saint Mary's Lane"]
NAMED += ["Martin Luther King Junior Boulevard"]
HOSTILE = "<script>alert(1)</script> Diner"


def write(path, origin=ORIGIN):
    nodes, ways = [], []

    def node(east, north, **tags):
        position = at(east, north, origin)
        place = f'lat="{position.lat:.7f}" lon="{position.lon:.7f}"'
        nodes.append(f'<node id="{len(nodes) + 1}" {place}>{_tags(tags)}</node>')
        return len(nodes)

    def way(*points, closed=False, **tags):
        ids = [node(*point) for point in points]
        refs = "".join(f'<nd ref="{id}"/>' for id in ids + ids[:closed])
        ways.append(f'<way id="{len(ways) + 1}">{refs}{_tags(tags)}</way>')

    def square(east, north, side, **tags):
        corners = (0, 0), (side, 0), (side, side), (0, side)
        way(*((east + x, north + y) for x, y in corners), closed=True, **tags)

    for index, (numbered, named) in enumerate(zip(NUMBERED, NAMED, strict=True)):
        way((200 * index, -100), (200 * index, 900), highway="residential", name=numbered)
        way((-100, 200 * index), (1400, 200 * index), highway="secondary", name=named)
    way((1200, -500), (1200, 1500), highway="motorway", name="Prairie Freeway", ref="I 35;US 8")
    way((1000, -500), (1000, 1500), waterway="river", name="Otter Creek")
    way((19_500, 0), (20_500, 0), highway="primary", name="Main Street")
    way((20_200, -400), (20_200, 400), highway="residential", name="Mill Road")
    way((19_800, -400), (19_800, 400), highway="residential", name="Cañon Street")
    square(220, 420, 160, leisure="park", name="Juniper Park")
    square(420, 20, 100, natural="water")
    square(20, 20, 100, building="yes", amenity="school", name="Hollis Vance Elementary School")
    square(-600, -600, 2200, boundary="administrative", admin_level="8", name="Ashford")
    node(20_000, 0, place="village", name="Brookvale")
    node(690, 815, amenity="pharmacy")
    node(110, 615, amenity="restaurant", name=HOSTILE)
    node(20_400, 20, amenity="bar", name="Water")
    for east, north in (100, 215), (700, 415), (19_600, 15):
        node(east, north, shop="supermarket", name="Grocer Gil's")
    for number in range(2000, 2200, 10):
        address = {"addr:housenumber": str(number), "addr:street": NAMED[3]}
        node((number - 2000) * 2, 612, **address)
    text = f'<?xml version="1.0"?><osm version="0.6">{"".join(nodes + ways)}</osm>'
    path.write_text(text, encoding="utf-8")
    return path


def at(east, north, origin=ORIGIN):
    lat, lon = offset(origin.lat, origin.lon, east, north)
    return Position(lat=lat, lon=lon)


def _tags(tags):
    return "".join(f"<tag k={quoteattr(key)} v={quoteattr(value)}/>" for key, value in tags.items())
