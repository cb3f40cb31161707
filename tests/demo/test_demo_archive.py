from crossfix import import_archive
from crossfix.archive.store import read_archive
from crossfix.demo.archive import write_export
from crossfix.fema import HAZARDS
from crossfix.report.longitudinal.study import SYNTHETIC


def test_the_export_is_seeded_and_imports_as_a_synthetic_archive(tmp_path):
    write_export(tmp_path / "records.csv", seed=1)
    write_export(tmp_path / "again.csv", seed=1)
    assert (tmp_path / "records.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()

    import_archive(tmp_path / "records.csv", tmp_path / "archive.parquet")
    archive = read_archive(tmp_path / "archive.parquet")
    assert len(archive) == len((tmp_path / "records.csv").read_text().splitlines()) - 1
    assert archive["id"].str.startswith(SYNTHETIC).all()
    assert set(archive["hazard"]) == set(HAZARDS)
    assert set(archive["year"]) == set(range(2017, 2027))
    assert {"AK", "HI", "PR", "VI", "GU", "MP", "AS", ""} < set(archive["state"])
    assert archive["state"].eq("").mean() < 0.04
    assert archive["repairs"].ne("").sum() > 100
    assert archive["duplicate_of"].ne("").sum() > 10
