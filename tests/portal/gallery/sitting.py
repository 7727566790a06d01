"""Bringing customers into each state, all on one clock, and collecting what they are shown and sent."""

import re
from collections import defaultdict
from dataclasses import dataclass
from html import escape, unescape
from urllib.parse import urljoin, urlsplit

from django.urls import resolve
from django.utils import translation

from billing.engine import tick
from core import clock
from portal.links import checkout_url
from subscriptions.models import Plan
from tests.portal.browsing import Tab, portal_of
from tests.story import moment, work_until

LANGUAGES = {"en": "Anna", "ru": "Анна"}
# These say the same in every state, or are no page.
NOT_FOLLOWED = {"home", "pdf", "act", "details", "checkout"}


@dataclass(frozen=True)
class Exhibit:
    name: str
    lines: list[str]
    html: str

    @property
    def words(self):
        return " ".join(" ".join(self.lines).split())


class Sitter:
    """One customer on the way to one state. It presses buttons by their English names, in either language."""

    def __init__(self, story, language):
        self.story, self.language, self.exhibits, self.letters_seen = story, language, [], 0

    def subscriber(self, collection, *, paid_until="02-04", **options):
        self.who = self.story.subscriber(collection, paid_until=paid_until, **self._fields(options))
        return self.who

    def customer(self, **options):
        self.who = self.story.customer(**self._fields(options))
        return self.who

    def checkout(self, plan):
        return Tab(checkout_url(self.who.id, Plan.objects.get(code=plan), 1, clock.now()))

    def press(self, tab, label, **typed):
        return tab.press(self._said(label), **typed)

    def see(self, name, tab):
        assert tab.status < 500
        main = re.sub(r'(?s).*<main>(\s*<p class="whose">.*?</p>)?|</main>.*', "", tab.text)
        main = re.sub(r"(?s)<(a|button)\b[^>]*>(.*?)</\1>", r"\n[\2]\n", main)
        text = unescape(re.sub("<[^>]*>", " ", re.sub(r"</(p|h1|h2|div|li|label|legend)>", "\n", main)))
        lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        self.exhibits.append(Exhibit(name, lines, tab.text))
        return tab

    def look_around(self):
        """The portal, each page that it links to, and the latest invoice as a stranger sees it."""
        home, seen = self.see("home", portal_of(self.who)), defaultdict(int)
        for link in dict.fromkeys(re.findall(r'<a [^>]*href="([^"?]+(?:\?customer=\w+)?)"', home.text)):
            name = resolve(urlsplit(link).path).url_name
            if name not in NOT_FOLLOWED:
                seen[name] += 1
                self.see(
                    f"{name} {seen[name]}".removesuffix(" 1"), Tab(urljoin(home.address, link), home.browser)
                )
        for invoice in self.who.invoices[-1:]:
            self.see("pay, with no sign-in", Tab(invoice.pay_url))
        self.read_letters()
        if home.offers(self._said("Cancel the subscription")):
            question = self.press(home, "Cancel the subscription")
            self.see("after cancelling", self.press(question, "Cancel the subscription"))

    def read_letters(self, when=""):
        messages = self.who.messages
        for one in messages[self.letters_seen :]:
            lines = [line for line in re.sub(r"(.*): http\S+", r"[\1]", one.text).splitlines()[1:] if line]
            name = f"letter {one.kind}{when}, {clock.day_of(one.sent_at):%m-%d}"
            self.exhibits.append(Exhibit(name, [one.subject, *lines[:-1]], one.html))
        self.letters_seen = len(messages)

    def _fields(self, options):
        return {"language": self.language, "name": LANGUAGES[self.language], **options}

    def _said(self, label):
        with translation.override(self.language):
            return translation.gettext(label).partition("%")[0]


def collect(story, states):
    """For each state and language, the exhibits. A state yields each moment that it waits for."""
    sitters = {(state, language): Sitter(story, language) for state in states for language in LANGUAGES}
    waiting = {
        clock.now(): [(sitter, iter(state.reach(sitter) or ())) for (state, _), sitter in sitters.items()]
    }
    while waiting:
        work_until(now := min(waiting))
        arrived = []
        for sitter, steps in waiting.pop(now):
            if when := next(steps, None):
                waiting.setdefault(moment(when), []).append((sitter, steps))
            else:
                arrived.append(sitter)
        tick.work_through()
        for sitter in arrived:
            sitter.look_around()
        tick.work_through()
        for sitter in arrived:
            sitter.read_letters(" after cancelling")
    return {key: sitter.exhibits for key, sitter in sitters.items()}


def as_html(states, exhibits):
    style = (
        "body{font:15px/1.4 system-ui;margin:2rem}table{border-collapse:collapse;width:100%;table-layout:fixed}"
        "th{width:11rem;text-align:left}th,td{border-top:1px solid #ccc;padding:.5rem;vertical-align:top}"
    )
    lines = [f'<!doctype html><meta charset="utf-8"><title>Gallery</title><style>{style}</style>']
    lines += [f'<a href="#{state.name}">{state.name}</a> ·' for state in states]
    for state in states:
        lines.append(f'<h2 id="{state.name}">{state.name}</h2><table>')
        for row in zip(*(exhibits[state, language] for language in LANGUAGES), strict=False):
            cells = "".join(f"<td>{'<br>'.join(map(escape, one.lines))}</td>" for one in row)
            lines.append(f"<tr><th>{row[0].name}</th>{cells}</tr>")
        lines.append("</table>")
    return "\n".join(lines)
