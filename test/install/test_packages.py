"""The .deb and the archive. They are unpacked, so that the system stays as it is."""

import shutil

import pytest

from support.installing import BUILD, User, execute, link_environment


def pack(generator, folder, pattern):
    execute("cpack --config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", folder)
    (package,) = folder.glob(pattern)
    return package


def files_in(prefix):
    found = (path.relative_to(prefix) for path in prefix.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs dpkg-dev")
def test_the_deb_names_its_libraries_and_works(tmp_path, prefix):
    deb = pack("DEB", tmp_path, "parasol_*.deb")
    depends = execute("dpkg-deb --field", deb, "Depends").stdout
    assert all(name in depends for name in ("libcaf", "libhdf5", "python3-venv"))
    assert "cuda" not in depends
    assert "libcaf-dev" in execute("dpkg-deb --field", deb, "Recommends").stdout
    execute("dpkg-deb --extract", deb, tmp_path / "root")
    assert files_in(tmp_path / "root/usr") == files_in(prefix)
    user = User(tmp_path / "root/usr", tmp_path / "home")
    link_environment(user.venv)
    user.assert_trains_sweeps_plots_and_reproduces()


def test_the_archive_is_one_folder_that_works_where_it_is_unpacked(tmp_path, prefix):
    archive = pack("TGZ", tmp_path, "parasol-*.tar.gz")
    (tmp_path / "unpacked").mkdir()
    execute("tar -xf", archive, "-C", tmp_path / "unpacked")
    (folder,) = (tmp_path / "unpacked").iterdir()
    assert files_in(folder) == files_in(prefix)
    user = User(folder, tmp_path / "home")
    link_environment(user.venv)
    user.parasol("run --problem beale --steps 2 --out run.h5")
