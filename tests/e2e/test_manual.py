"""The manual against the tree that it describes. Nothing here needs Slurm or a build."""

import re

from harness.system import CHECKOUT

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
FOLDERS = (
    r"\.ci adapters chain cli cmake config core daemon deploy docs finance ledger python tests"
)
# It ends before a placeholder in capitals, as in tests/released/VERSION.
PATH = rf"(?<![\w/.-])(?:\./)?((?:{FOLDERS.replace(' ', '|')})/(?:(?![A-Z]+\b(?!\.))[\w.-]+/?)*)"
FENCE = re.compile(r"^```.*?^```$", re.DOTALL | re.MULTILINE)


def prose_of(page):
    return FENCE.sub("", page.read_text())


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def found_in_pages(pattern, text_of=prose_of):
    found = [(page, each) for page in PAGES for each in re.findall(pattern, text_of(page))]
    assert found, f"the manual has nothing that matches {pattern}"
    return found


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_the_table_of_reasons_has_each_code_once_and_no_other():
    header = (CHECKOUT / "core/job/reason_code.hpp").read_text()
    codes = re.findall(r"^ +X\((\w+)\)", header, re.MULTILINE)
    page = prose_of(CHECKOUT / "docs/tenant/reasons.md")
    assert codes
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)) == sorted(codes)


def test_each_link_leads_to_a_file_and_a_heading():
    links = found_in_pages(r"\]\((?!https?:)([^)]*)\)")
    assert [(str(page), link) for page, link in links if not resolves(page, link)] == []


def test_each_page_is_linked_from_another():
    links = found_in_pages(r"\]\((?!https?:)([^)#]+)")
    assert set(PAGES[1:]) - {(page.parent / link).resolve() for page, link in links} == set()


def test_each_path_in_backticks_exists():
    def code_of(page):
        return "\n".join(re.findall(r"`([^`]+)`", prose_of(page)) + FENCE.findall(page.read_text()))

    paths = found_in_pages(PATH, code_of)
    assert [(str(page), path) for page, path in paths if not (CHECKOUT / path).exists()] == []


def test_each_function_is_in_the_file_that_is_named_for_it():
    places = found_in_pages(r"`([\w:]+)`\s+in\s+`([\w/]+\.cpp)`")
    assert [
        (function, path)
        for _, (function, path) in places
        if not re.search(rf"^\S.*\b{function}\(", (CHECKOUT / path).read_text(), re.MULTILINE)
    ] == []
