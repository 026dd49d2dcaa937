"""Markdown as cmark-gfm, which is GitHub's renderer, shows it."""

from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options

_WITHOUT_AN_END = ("br", "hr", "img", "input")


class Page(HTMLParser):
    """Fails unless every tag is closed in order."""

    def __init__(self, markdown):
        super().__init__()
        self.elements = []  # each a tag and its text
        self.nodes = []  # each a stretch of text, in which a forge would look for references, and its tags
        self._open = []
        self.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, Options.CMARK_OPT_UNSAFE))
        self.close()
        assert self._open == []

    @property
    def text(self):
        return "".join(text for text, _ in self.nodes)

    @property
    def unfolded(self):
        return " ".join("".join(text for text, tags in self.nodes if "details" not in tags).split())

    def texts(self, tag):
        return [text for own, text in self.elements if own == tag]

    def handle_starttag(self, tag, attrs):
        self.elements.append([tag, ""])
        if tag not in _WITHOUT_AN_END:
            self._open.append(self.elements[-1])

    def handle_endtag(self, tag):
        assert tag in _WITHOUT_AN_END or self._open.pop()[0] == tag

    def handle_data(self, data):
        self.nodes.append((data, {tag for tag, _ in self._open}))
        for element in self._open:
            element[1] += data
