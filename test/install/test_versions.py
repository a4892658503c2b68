"""--version, and the places that repeat a version."""

import os
import re
import tomllib

from support.cli import ENGINE, PARASOL, ROOT, parasol
from support.installing import Verbatim, execute

# Of the system and the compiler, or a part of one that is listed.
UNLISTED = {"c", "m", "dl", "pthread", "stdc++", "gcc_s", "gomp", "asan", "ubsan", "tsan", "c10"}
LISTED_AS = {
    "ssl": "openssl",
    "crypto": "openssl",
    "z": "zlib",
    "dnnl": "onednn",
    "tomlplusplus": "toml++",
}


def test_version_lists_every_library_that_the_program_links():
    _, *lines = parasol("--version").stdout.splitlines()
    versions = dict(line.lower().split() for line in lines)
    assert all(re.match(r"\d+\.\d+", version) for version in versions.values()), versions
    listing = execute("readelf -d", Verbatim(PARASOL), ENGINE).stdout
    needed = re.findall(r"NEEDED.*\[lib(.*?)\.so", listing)
    assert "torch_cpu" in needed
    for library in set(needed) - UNLISTED - {"parasol"}:
        name = LISTED_AS.get(library, library.split("_")[0])
        assert name in versions or f"lib{name}" in versions


def test_the_citation_and_the_python_package_have_the_version_of_the_program():
    version = parasol("--version").stdout.split()[1]
    assert f"\nversion: {version}\n" in (ROOT / "CITATION.cff").read_text()
    project = tomllib.loads((ROOT / "python/pyproject.toml").read_text())["project"]
    assert project["version"] == version


def test_the_program_itself_refuses_another_libtorch(tmp_path):
    """As after `pip install --upgrade torch` under a build folder, which has no launcher."""
    source = "unsigned long aoti_torch_abi_version(void) { return 9UL << 56 | 8UL << 48; }"
    execute("cc -shared -fPIC -x c - -o other.so", input=source, cwd=tmp_path)
    done = parasol("rules", code=1, env=os.environ | {"LD_PRELOAD": str(tmp_path / "other.so")})
    assert re.search(r"built for libtorch 2\..*has loaded 9\.8\.0", done.stderr)
