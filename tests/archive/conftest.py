import pandas as pd
import pytest

from crossfix import import_archive
from crossfix.archive.store import read_archive


@pytest.fixture
def table(tmp_path):
    """Writes columns as a CSV file, in Houston unless they say otherwise."""

    def write(name="rows.csv", **columns):
        frame = pd.DataFrame(columns)
        if not {"lat", "X", "position"} & set(columns):
            frame = frame.assign(lat=29.76 + frame.index / 100, lon=-95.37)
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return write


@pytest.fixture
def imported(tmp_path):
    """Imports sources, checks that the funnel adds up, and gives the archive."""

    def read(*sources, output="archive.csv", **options):
        funnel = import_archive(sources, tmp_path / output, **options)
        archive = read_archive(funnel.output)
        assert funnel.read == len(archive) + len(pd.read_csv(funnel.refused_list))
        assert funnel.read == funnel.refused + funnel.repeated + funnel.written
        assert (
            funnel.written == funnel.duplicates + funnel.rejected + funnel.pending + funnel.usable
        )
        assert archive.id.is_unique
        return archive

    return read
