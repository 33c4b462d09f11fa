from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, anchors, links


def targets(page):
    """Each relative link, with its file and anchor."""
    for link in links(page):
        if not (parts := urlsplit(link)).scheme:
            yield link, (page.parent / unquote(parts.path or page.name)).resolve(), unquote(parts.fragment)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    broken = [
        link for link, file, anchor in targets(page) if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_is_linked_from_another():
    linked = {file for page in PAGES for _, file, _ in targets(page) if file != page.resolve()}
    assert [page.name for page in ROOT.glob("docs/*.md") if page.resolve() not in linked] == []
