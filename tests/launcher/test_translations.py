import gettext

import pytest

from billing_project import translations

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
        for name, content in {"app/__init__.py": "", **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content, "utf-8")
        return tmp_path

    return write


def test_catalogues_merge_into_one_file_with_russian_plurals_and_contexts(project):
    root = project(
        {
            "locale/ru/one.po": DAYS,
            "locale/ru/two.po": 'msgctxt "invoice"\nmsgid "Open"\nmsgstr "Ждёт оплаты"\n\n'
            '#, fuzzy\nmsgid "Guess"\nmsgstr "Догадка"\n',
        }
    )
    with translations.compile_catalogues(root).open("rb") as compiled:
        russian = gettext.GNUTranslations(compiled)

    days = [russian.ngettext("one day", "%(n)s days", n) % {"n": n} for n in (1, 3, 11, 21)]
    assert days == ["1 день", "3 дня", "11 дней", "21 день"]
    assert russian.pgettext("invoice", "Open") == "Ждёт оплаты"
    assert [russian.gettext("Open"), russian.gettext("Guess")] == ["Open", "Guess"]


def test_missing_entries_are_printed_as_a_catalogue_that_passes_once_filled_in(project, capsys):
    root = project(
        {
            "app/views.py": "from django.utils.translation import gettext_lazy as lazy\n"
            'lazy("Say \\"hi\\"\\n" "twice")\n'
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
    assert translations.main(["check"], root) == 1
    printed = capsys.readouterr().out
    assert [line for line in printed.splitlines() if line.startswith(("msgid", "msgctxt"))] == [
        *['msgctxt "door"', 'msgid "Open"', 'msgid "None"', 'msgid "seat"', 'msgid_plural "seats"'],
        *['msgid "Say \\"hi\\"\\ntwice"', 'msgid "Inside"'],
        *['msgctxt "cart"', 'msgid "item"', 'msgid_plural "items"', 'msgid "Pay now"'],
    ]
    assert '#: templates/letter.txt\nmsgid "Pay now"' in printed

    project({"locale/ru/app.po": printed.replace(' ""', ' "Перевод"')})
    assert translations.main(["check"], root) == 0


@pytest.mark.parametrize(
    ("code", "catalogue", "complaint"),
    [
        ('_("Pay")', 'msgid "Pay"\nmsgstr ""', "no Russian translation"),
        ('_("Pay")', '#, fuzzy\nmsgid "Pay"\nmsgstr "Оплатить"', "fuzzy"),
        ("", 'msgid "Pay"\nmsgstr "Оплатить"', "no longer used"),
        ('_("Pay")', 'msgid "Pay"\nmsgstr "Оплатить"\n\n' * 2, "already defined"),
        ('_("Pay %(sum)s")', 'msgid "Pay %(sum)s"\nmsgstr "Оплатить %(summa)s"', "placeholders"),
        ('_("Pay {sum}")', 'msgid "Pay {sum}"\nmsgstr "Оплатить"', "placeholders"),
        ('_("%s of %d")', 'msgid "%s of %d"\nmsgstr "%d из %s"', "placeholders"),
        ('_("VAT %(n)s%%")', 'msgid "VAT %(n)s%%"\nmsgstr "НДС %(n)s%"', "doubled"),
        ('ngettext("one day", "%(n)s days", n)', DAYS.replace("%(n)s день", "день"), "placeholders"),
        ('ngettext("one day", "%(n)s days", n)', DAYS.partition("msgstr[2]")[0], "no Russian translation"),
        ('ngettext("day", "days", n)', 'msgid "day"\nmsgstr "день"', "plural"),
    ],
)
def test_a_faulty_entry_is_named_with_its_catalogue(project, code, catalogue, complaint):
    [problem] = translations.find_problems(project({"app/views.py": code, "locale/ru/app.po": catalogue}))
    assert "locale/ru/app.po" in problem
    assert complaint in problem


def test_the_theme_catalogue_may_hold_unused_text_but_may_not_repeat_another(project):
    search = 'msgid "Search"\nmsgstr "Поиск"\n'
    assert translations.find_problems(project({"locale/ru/unfold.po": search})) == []

    root = project({"app/admin.py": '_("Search")', "locale/ru/admin.po": search})
    assert translations.find_problems(root) == [
        '# locale/ru/unfold.po: "Search": already defined in locale/ru/admin.po'
    ]


def test_a_catalogue_with_broken_syntax_is_named(project):
    root = project({"locale/ru/app.po": 'msgid "Pay"\nmsgtsr "Оплатить"\n'})
    assert translations.main(["compile"], root).startswith("locale/ru/app.po: ")
