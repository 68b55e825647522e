"""Pages that mkdocs makes: the README, the changelog, and the reference from the docstrings."""

from importlib import import_module
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

import halfseen

ROOT = Path(__file__).parents[1]
PACKAGES = {
    "halfseen": None,
    "halfseen.networks.designs": None,
    "halfseen.bandits": None,
    "halfseen.forecast": None,
    "halfseen.tables": ["read_table", "write_table", "Table"],
}


def reference(package: str, names: list[str] | None) -> str:
    module = import_module(package)
    items = [getattr(module, name) for name in names or module.__all__]
    if package != "halfseen":  # a name at the top level is described there
        items = [item for item in items if item is not halfseen.Forecaster]
    entries = [f"::: {item.__module__}.{item.__qualname__}" for item in items if callable(item)]
    return "\n\n".join([f"# {package}", *entries])


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = {f"python/{name}.md": reference(name, names) for name, names in PACKAGES.items()}
    for page, source in (("index.md", "README.md"), ("changelog.md", "CHANGELOG.md")):
        text = (ROOT / source).read_text(encoding="utf-8")
        pages[page] = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
    for page, text in pages.items():
        files.append(File.generated(config, page, content=text))
    return files
