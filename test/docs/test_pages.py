"""The manual agrees with the program, with the tests and with itself."""

import json
import re

import pytest

import parasol as package
from support.cli import ROOT, parasol
from support.manual import PAGES, prose


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def test_the_settings_reference_is_current():
    written = (ROOT / "docs/settings.md").read_text()
    assert written == parasol("settings").stdout, "run scripts/write-settings"


def test_the_schema_of_the_python_package_is_current():
    written = json.loads((ROOT / "python/parasol/schema.json").read_text())
    assert written == json.loads(parasol("settings --json").stdout), "run scripts/write-settings"


def test_the_settings_reference_has_every_flag_of_a_run():
    flags = set(re.findall(r"^  --(\S+)", parasol("run --help").stdout, re.M))
    reference = parasol("settings").stdout
    assert set(re.findall(r"^\| `(\S+)`", reference, re.M)) == flags - {"out", "force"}
    assert "| a whole number >= 1 and <= 100000 | `4` |" in reference


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", (ROOT / "README.md").read_text(), re.M)
    assert sorted(listed) == sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))


def test_the_reference_has_every_public_name():
    listed = re.findall(r"auto(?:class|function):: (\w+)", (ROOT / "docs/api.rst").read_text())
    assert sorted(listed) == sorted(package.__all__)


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    page, broken = ROOT / name, []
    for link in re.findall(r"\]\(([^):]+)\)", prose(page)):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_tests_that_the_list_of_faults_names_exist():
    named = re.findall(r"\[([^]]+)\]\((\.\./test/[^)]+)\)", prose(ROOT / "docs/faults.md"))
    assert len(named) > 50
    for name, file in named:
        opening = f"def {name.strip('`')}(" if file.endswith(".py") else f'TEST_CASE("{name}")'
        assert opening in (ROOT / "docs" / file).read_text()
