import pytest

from firearmstats import InputError
from firearmstats.core.writing import sha256, write_folder


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".firearmstats")}


def test_a_rerun_replaces_its_own_files_and_clears_stale_ones(tmp_path):
    (tmp_path / "notes.txt").write_bytes(b"mine")
    write_folder(tmp_path, {"a.csv": b"1", "b.csv": b"2"})
    write_folder(tmp_path, {"a.csv": b"3"})
    assert contents(tmp_path) == {"a.csv": b"3", "notes.txt": b"mine"}


@pytest.mark.parametrize("made_by_us", [False, True])
def test_a_foreign_or_edited_file_stops_everything(tmp_path, made_by_us):
    if made_by_us:
        write_folder(tmp_path, {"b.csv": b"old"})
    (tmp_path / "b.csv").write_bytes(b"mine")
    with pytest.raises(InputError, match=r"b\.csv exists"):
        write_folder(tmp_path, {"a.csv": b"1", "b.csv": b"2"})
    assert contents(tmp_path) == {"b.csv": b"mine"}


def test_an_earlier_output_that_is_now_an_input_survives(tmp_path):
    write_folder(tmp_path, {"a.csv": b"1"})
    with pytest.raises(InputError, match="is an input"):
        write_folder(tmp_path, {"a.csv": b"2"}, [sha256(b"1")])
    write_folder(tmp_path, {"b.csv": b"2"}, [sha256(b"1")])
    assert contents(tmp_path) == {"a.csv": b"1", "b.csv": b"2"}


def test_a_file_in_place_of_the_folder_is_explained(tmp_path):
    (tmp_path / "out").write_bytes(b"mine")
    with pytest.raises(InputError, match="Cannot write"):
        write_folder(tmp_path / "out", {"a.csv": b"1"})
