"""Every page and letter says one thing, and it is true in that state.

To read them side by side: `python3 dev.py test tests/portal/test_gallery.py --long --gallery gallery.html`.
"""

import re
from pathlib import Path

from tests.portal.gallery import sitting
from tests.portal.gallery.states import STATES, set_the_stage
from tests.support.variants import is_long

# No page or letter says both.
CONTRADICTIONS = [
    (r"It is cancelled|It ended on", r"it changes to|we will charge|It renews on"),
    (r"You owe nothing", r"\d to pay|\[Pay RUB"),
    (r"· Saved card", r"No card is saved|We cannot charge it"),
    (r"being processed", r"\[Pay RUB|\[Pay with|will close"),
    (r"closed since", r"will close|closes on|will be limited"),
    (r"Card saved", r"declined|could not charge"),
    (r"will not be (renewed or )?charged again", r"stays owed|last invoice|already with the bank"),
]
NOTHING_CHARGED = (
    r"(charge:?|automatically:|[Pp]ay|costs|received|payment|renews at) RUB 0\.00"
    r"|RUB 0\.00 (to pay|is due|a month)"
)
NAMES = r"Pro|Start|Max|Free|Team|Api|Calls|MIR|Test Bank|PDF|RUB|Setup|\S+@example\.com"


def sums(text):
    return sorted(
        re.sub(r"\D", "", one)
        for one in re.findall(r"(?<!\d)\d{1,3}(?:[ ,]\d{3})*[.,]\d\d(?![\d.]\d|\d)", text)
    )


def faults_of_either(english, russian):
    for one, other in CONTRADICTIONS:
        if re.search(one, english.words) and re.search(other, english.words):
            yield f"says both {one} and {other}"
    if found := re.search(NOTHING_CHARGED, english.words):
        yield f"says {found[0]}"
    if not english.name.startswith("letter") and "[" not in english.words:
        yield "leads nowhere"
    if left := re.findall("[A-Za-z]{2,}", re.sub(NAMES, "", russian.words)):
        yield f"is not translated: {' '.join(left[:8])}"
    if (english.name, sums(english.words)) != (russian.name, sums(russian.words)):
        yield f"has other sums in Russian: {sums(english.words)} and {sums(russian.words)}"


def faults(state, english, russian):
    for one, other in zip(english, russian, strict=True):
        yield from (f"{one.name} {fault}" for fault in faults_of_either(one, other))
    for expected, table in ((True, state.says), (False, state.never)):
        for name, phrases in table.items():
            words = " ".join(one.words for one in english if one.name.startswith(name))
            assert words, f"{state.name} has no {name}"
            for phrase in [phrases] if isinstance(phrases, str) else phrases:
                if (phrase in words) != expected:
                    yield f"{name} {'does not say' if expected else 'says'} “{phrase}”"


def test_what_is_said_in_each_state(story, pytestconfig):
    states = [state for state in STATES if state.is_usual or is_long()]
    set_the_stage(story)
    exhibits = sitting.collect(story, states)
    if path := pytestconfig.getoption("gallery"):
        Path(path).write_text(sitting.as_html(states, exhibits), encoding="utf-8")
    found = [
        f"{state.name}: {fault}"
        for state in states
        for fault in faults(state, exhibits[state, "en"], exhibits[state, "ru"])
    ]
    assert not found, "\n".join(found)
