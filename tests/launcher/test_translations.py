import re

import pytest
from babel.messages.pofile import PoFileError, read_po

from billing_project import translations
from billing_project.translations import CATALOGUE

DAYS = """
msgid "one day"
msgid_plural "%(n)s days"
msgstr[0] "%(n)s день"
msgstr[1] "%(n)s дня"
msgstr[2] "%(n)s дней"
"""


@pytest.fixture
def project(tmp_path):
    def write(files):
        for name, content in {"app/__init__.py": "", CATALOGUE: "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content, "utf-8")
        return tmp_path

    return write


def entries(root):
    with (root / CATALOGUE).open("rb") as source:
        return [entry for entry in read_po(source) if entry.id]


def test_an_update_adds_all_missing_text_in_order_and_passes_once_filled_in(project):
    root = project(
        {
            "app/views.py": "from django.utils.translation import gettext_lazy\n"
            'gettext_lazy("Say \\"hi\\"\\n" "twice")\n'
            "f\"{_('Inside')}\"\n"
            'translation.npgettext_lazy("cart", "item", "items", "count")\n'
            "_(variable)\n",
            "templates/letter.txt": "It's {% blocktranslate trimmed %}\n Pay\n now\n{% endblocktranslate %}",
            "app/templates/page.html": '{% translate "Open" context "door" %} {{ x|default:_("None") }}\n'
            "{% blocktranslate count n=n %}seat{% plural %}seats{% endblocktranslate %}"
            '{# {% translate "Comment" %} #} gettext("Prose")',
            "tests/__init__.py": '_("Only in a test")',
        }
    )
    assert 'missing: "Pay now"' in translations.main(["check"], root)
    assert 'not translated: "Pay now"' in translations.main(["update"], root)
    assert [(entry.context, entry.id, entry.locations) for entry in entries(root)] == [
        (None, "Inside", []),
        (None, "None", []),
        ("door", "Open", []),
        (None, "Pay now", []),
        (None, 'Say "hi"\ntwice', []),
        ("cart", ("item", "items"), []),
        (None, ("seat", "seats"), []),
    ]

    header, _, body = (root / CATALOGUE).read_text("utf-8").partition("\n\n")
    filled = re.sub(r'(msgstr\S*) ""', r'\1 "Перевод"', body)
    (root / CATALOGUE).write_text(f"{header}\n\n{filled}", "utf-8")
    assert translations.main(["check"], root) is None


@pytest.mark.parametrize(
    ("code", "catalogue", "complaint"),
    [
        ('_("Pay")', 'msgid "Pay"\nmsgstr ""', "not translated"),
        ('_("Pay")', '#, fuzzy\nmsgid "Pay"\nmsgstr "Оплатить"', "fuzzy"),
        ("", 'msgid "Pay"\nmsgstr "Оплатить"', "unused"),
        ('_("Pay %(sum)s")', 'msgid "Pay %(sum)s"\nmsgstr "Оплатить %(summa)s"', "placeholders"),
        ('_("Pay {sum}")', 'msgid "Pay {sum}"\nmsgstr "Оплатить"', "placeholders"),
        ('_("%s of %d")', 'msgid "%s of %d"\nmsgstr "%d из %s"', "placeholders"),
        ('_("VAT %(n)s%%")', 'msgid "VAT %(n)s%%"\nmsgstr "НДС %(n)s%"', "doubled"),
        ('ngettext("one day", "%(n)s days", n)', DAYS.replace("%(n)s день", "день"), "placeholders"),
        ('ngettext("one day", "%(n)s days", n)', DAYS.partition("msgstr[2]")[0], "not translated"),
        ('ngettext("day", "days", n)', 'msgid "day"\nmsgstr "день"', "missing"),
    ],
)
def test_a_faulty_entry_is_named(project, code, catalogue, complaint):
    root = project({"app/views.py": code, CATALOGUE: catalogue})
    assert complaint in translations.find_problems(root)[0]


def test_an_entry_repeated_by_a_merge_fails_the_check_until_an_update(project):
    pay = 'msgid "Pay"\nmsgstr "Оплатить"\n\n'
    root = project({"app/views.py": '_("Pay")', CATALOGUE: pay})
    assert translations.main(["update"], root) is None
    with (root / CATALOGUE).open("a", encoding="utf-8") as catalogue:
        catalogue.write(pay)

    assert "repeated" in translations.main(["check"], root)
    assert translations.main(["update"], root) is None


def test_an_update_drops_unused_text_but_keeps_the_themes_and_marks_reworded_text(project):
    catalogue = (
        '# django-unfold\nmsgid "Search"\nmsgstr "Поиск"\n\n'
        'msgid "Gone"\nmsgstr "Нет"\n\n'
        'msgid "Pay the invoice"\nmsgstr "Оплатить счёт"\n'
    )
    root = project({"app/views.py": '_("Pay this invoice")', CATALOGUE: catalogue})
    for _again in range(2):
        translations.update(root)
        assert [(entry.id, entry.string, entry.fuzzy) for entry in entries(root)] == [
            ("Pay this invoice", "Оплатить счёт", True),
            ("Search", "Поиск", False),
        ]


def test_a_catalogue_with_broken_syntax_is_not_rewritten(project):
    broken = 'msgid "Pay"\nmsgtsr "Оплатить"\n'
    root = project({CATALOGUE: broken})
    with pytest.raises(PoFileError):
        translations.update(root)
    assert (root / CATALOGUE).read_text("utf-8") == broken
