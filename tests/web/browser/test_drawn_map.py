from playwright.sync_api import expect

from crossfix import Gallery


def test_a_vague_candidate_from_words_is_shown_on_streets_and_claims_no_precision(
    app, visit, map_town, tmp_path
):
    Gallery.build(tmp_path / "gallery", map=map_town.write(tmp_path / "towns.osm"))
    app.edit(gallery=str(tmp_path / "gallery"))
    tab = visit("ana", app.held(caption="Pennsylvania Avenue is flooded"))
    expect(tab.locator("#place")).to_contain_text("The post says “Pennsylvania Avenue”.")
    expect(tab.locator("#map .leaflet-tile-loaded").first).to_be_visible()
    expect(tab.locator("#map")).to_contain_text("OpenStreetMap")
    tab.locator("#accept").click()
    expect(tab.field("origin")).to_have_value("model")
    expect(tab.field("precision")).to_have_value("")
    tab.look("words")
