"""The manual: every Python example runs, and nothing in it points nowhere."""

import re
from pathlib import Path

import pytest

import halfseen as hs

ROOT = Path(__file__).resolve().parents[1]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if "```python" in page.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for example in re.findall(r"(?s)```python\n(.*?)```", page.read_text(encoding="utf-8")):
        exec(compile(example, page.name, "exec"), namespace)


@pytest.mark.parametrize("package", [hs, hs.bandits, hs.forecast], ids=lambda p: p.__name__)
def test_every_public_name_loads_and_is_in_the_reference(package):
    reference = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in package.__all__ if f"`{name}`" not in reference] == []
    assert all(getattr(package, name) is not None for name in package.__all__)


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]:
        for file, anchor in re.findall(
            r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")
        ):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert broken == []


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
