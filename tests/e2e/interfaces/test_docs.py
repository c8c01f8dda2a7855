"""The manual's links, the paths that it cites, and the README's picture. No lab is needed."""

import itertools
import re
import subprocess

from lab import ROOT, UC_LAB

MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *MANUAL, *sorted(ROOT.glob("examples/*/*.md"))]
SOURCE_FOLDERS = "base|client|cmake|examples|machine|proto|resolver|testing|tests|tools"


def prose(page):
    """Returns a page's text without its blocks of code."""
    return re.sub(r"^ *```.*?^ *```$", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """Returns the anchors that GitHub and GitLab give to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yields the file and the anchor, if any, of each relative link on a page."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.relative_to(ROOT)}: {file}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    assert set(MANUAL) - {file for file, _ in links(index)} == {index}


def commands_named_in(page):
    """Yields each command that a span of code begins with; `image push\\|ls` names two."""
    for span in re.findall(r"`(?:uc )?([a-z][^`]*)`", prose(page)):
        words = [word.split("|") for word in re.sub(r"[\\\[\]]", "", span).split()]
        for length in (1, 2, 3):
            yield from map("-".join, itertools.product(*words[:length]))


def test_the_reference_names_every_command(tmp_path):
    subprocess.run([UC_LAB.with_name("uc"), "manual", tmp_path], check=True)
    commands = {page.stem.removeprefix("uc-") for page in tmp_path.glob("uc-*.1")}
    named = {name for page in ROOT.glob("docs/reference/*.md") for name in commands_named_in(page)}
    # The reference says once that `uc ls` and the like also work as `uc service ls`.
    named |= {f"service-{name}" for name in named & commands}
    # It also says once that `uc caddy` has the commands of `uc ingress`.
    named |= {name.replace("ingress-", "caddy-") for name in named}
    assert "machine-token-revoke" in commands
    assert commands - named == set()


def test_the_source_files_that_the_manual_cites_exist():
    cited = re.compile(rf"`((?:{SOURCE_FOLDERS})/[a-z0-9_./-]*)`")
    missing = [
        f"{page.relative_to(ROOT)}: {path}"
        for page in MANUAL
        for path in cited.findall(prose(page))
        if not (ROOT / path).exists()
    ]
    assert missing == []


def test_the_pages_that_the_source_cites_exist():
    missing = [
        f"{file.relative_to(ROOT)}: {page.decode()}"
        for folder in SOURCE_FOLDERS.split("|")
        for file in (ROOT / folder).rglob("*")
        if file.is_file()
        for page in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())
        if not (ROOT / page.decode()).exists()
    ]
    assert missing == []


def test_the_readmes_picture_is_drawn_from_the_recording(tmp_path):
    drawn = tmp_path / "deploy.svg"
    subprocess.run([ROOT / "tools/readme-picture", "draw", "--output", drawn], check=True)
    committed = ROOT / "docs/images/deploy.svg"
    assert drawn.read_bytes() == committed.read_bytes(), "run tools/readme-picture draw"
