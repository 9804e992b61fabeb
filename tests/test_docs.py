import re
import subprocess
import sys
from pathlib import Path

import pytest

from docs import write_api

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def read_prose(page):
    return re.sub(r"^```.*?^```", "", read(page), flags=re.MULTILINE | re.DOTALL)


def run(arguments, folder, environment):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(read(page))], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs_in_order(page, tmp_path, child_environment):
    # Blank lines stand for the prose, so that a traceback gives the line on the page.
    text, script = read(page), ""
    for block in BLOCK.finditer(text):
        script += "\n" * (text.count("\n", 0, block.start(1)) - script.count("\n")) + block[1]
    # As in a notebook, there is no main file for worker processes to import again.
    run(["-c", script], tmp_path, child_environment)


def test_the_example_runs(tmp_path, child_environment):
    output = run([ROOT / "examples" / "quickstart.py"], tmp_path, child_environment)
    covered = re.search(r"intervals hold (\d+)%", output)
    assert 80 <= int(covered[1]) <= 98


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", read_prose(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", read_prose(target), re.MULTILINE)
            assert anchor in map(write_api.make_anchor, headings)


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in read(PAGES[0])]


def test_the_api_reference_is_current():
    assert read(write_api.PAGE) == write_api.render(), "run: python -m docs.write_api"
