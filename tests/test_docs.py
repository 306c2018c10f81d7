"""The manual's examples, option lists, limits and links."""

import doctest
import re

import pytest

from leafsim.cli import build_parser, main
from leafsim.filesystem import APP_ROOT
from leafsim.ingest import SELECTABLE_FIELDS
from leafsim.ingest.limits import DEFAULT_LIMITS, DEMO_LIMITS
from tests.factories import make_dealer_sales

DOCS_DIRECTORY = APP_ROOT / "docs"
REFERENCE = (DOCS_DIRECTORY / "reference.md").read_text(encoding="utf-8")


def test_reference_python_examples(data_directory, copy_guide_market):
    copy_guide_market(data_directory)
    result = doctest.testfile(str(DOCS_DIRECTORY / "reference.md"), module_relative=False, encoding="utf-8")
    assert result.attempted and not result.failed


def test_reference_command_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["sales", "next-month", "stock"]):
        make_dealer_sales(60, seed).to_csv(f"{name}.csv", index=False)
    assert [main(line.split()) for line in re.findall(r"^\$ leafsim (.*)", REFERENCE, re.MULTILINE)] == [0] * 5
    assert (tmp_path / "priced.xlsx").exists()


def test_reference_lists_every_command_option_and_role():
    parser = build_parser()
    commands = parser._subparsers._group_actions[0].choices
    options = {
        option for command_parser in (parser, *commands.values()) for option in command_parser._option_string_actions
    } - {
        "-h",
        "--help",
    }
    assert [
        word
        for word in (*options, *SELECTABLE_FIELDS, *(f"## leafsim {name}" for name in commands))
        if word not in REFERENCE
    ] == []


def test_documented_limits_match_constants():
    table = (
        (DOCS_DIRECTORY / "data.md")
        .read_text(encoding="utf-8")
        .partition("## Limits")[2]
        .replace(" MB", "000000")
        .replace(",", "")
    )
    documented_limits = [tuple(map(int, pair)) for pair in re.findall(r"\| (\d+) \| (\d+) \|", table)]
    assert documented_limits == list(zip(vars(DEFAULT_LIMITS).values(), vars(DEMO_LIMITS).values(), strict=True))


@pytest.mark.parametrize("page", [APP_ROOT / "README.md", *DOCS_DIRECTORY.glob("*.md")], ids=lambda page: page.name)
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
