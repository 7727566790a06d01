from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.files import UnreadableFile
from payments.bank.formats.exchange_file import MAX_BYTES
from payments.bank.formats.remarks import RefusedStatement, Wording
from payments.bank.formats.statement import Coverage, Transfer
from tests.support.exchange_files import (
    OUR_INN,
    OUR_SECOND,
    OURS,
    PAYER,
    PAYER_INN,
    STRANGER,
    block,
    document,
    exchange_file,
    read,
)

CLEAN = exchange_file(block(ВсегоПоступило="5000"), document())


def transfer(**changes):
    [only] = read(exchange_file(block(), document(**changes))).incoming
    return only


def keys(statement):
    return {each.key for each in statement.incoming}


def warnings(statement):
    return [warning.wording for warning in statement.warnings]


def test_a_clean_file_gives_its_transfer_and_period():
    statement = read(CLEAN)
    assert statement.incoming == (
        Transfer(
            account=OURS,
            amount=500000,
            currency="RUB",
            posted_date=date(2026, 5, 7),
            document_date=date(2026, 5, 6),
            document_number="55",
            purpose="Оплата по счёту № 10412",
            payer_name="ООО «Ромашка»",
            payer_inn=PAYER_INN,
            payer_account=PAYER,
        ),
    )
    assert statement.coverage == (Coverage(OURS, date(2026, 5, 1), date(2026, 5, 10), date(2026, 5, 10)),)
    assert (statement.incoming_totals, statement.warnings) == ({"RUB": 500000}, ())


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\r\n", "\n"),
        CLEAN.replace("\r\n", "\r"),
        CLEAN.replace("\r\n", " \r\n\r\n\t").replace("=", " = "),
        CLEAN.replace("Счет=", "СЧЁТ=").replace("КонецДокумента", "конецдокумента"),
        CLEAN.replace("Сумма=", "КодДебитора=7\r\nСумма="),
        CLEAN.replace("Платежное поручение", "Прочее").replace("1.03", "1.01"),
        CLEAN.replace(OURS, "40702 810 2 0000 0000001"),
        CLEAN.replace("ПолучательСчет", "ПолучательРасчСчет"),
        CLEAN.replace("ДатаПоступило=", "ДатаПоступило=\r\nДатаСписано="),
        "Выписка за май\r\n" + CLEAN.rstrip() + "\x1a",
    ],
)
def test_the_way_a_file_is_laid_out_changes_nothing(text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp866"])
def test_any_encoding_gives_the_same_keys_whatever_the_label_says(encoding):
    [expected], [found] = read(CLEAN).incoming, read(CLEAN.encode(encoding, errors="replace")).incoming
    assert (found.key, found.content_key, found.purpose) == (
        expected.key,
        expected.content_key,
        expected.purpose,
    )


@pytest.mark.parametrize(
    ("written", "amount"),
    [("207459", 20745900), ("22.9", 2290), ("6000,05", 600005), ("1 234,50", 123450), ("1,234.50", 123450),
     ("1.234.567,80", 123456780), ("1000-00", 100000)],
)  # fmt: skip
def test_amounts_are_read_exactly(written, amount):
    assert transfer(Сумма=written).amount == amount


@pytest.mark.parametrize("written", ["7.5.2026", "07.05.26", "2026-05-07", "07.05.2026 14:30:00"])
def test_dates_may_be_spelt_in_any_clear_way(written):
    assert transfer(ДатаПоступило=written).posted_date == date(2026, 5, 7)


def test_with_no_posting_date_the_orders_date_is_used():
    assert transfer(ДатаПоступило=None).posted_date == date(2026, 5, 6)


@pytest.mark.parametrize("prefix", [f"ИНН {PAYER_INN} ", f"{PAYER_INN}, ", f"ИНН {PAYER_INN}\\770101001 "])
def test_an_inn_before_the_name_is_split_off(prefix):
    found = transfer(Плательщик1=None, ПлательщикИНН=None, Плательщик=f"{prefix}ООО Ромашка")
    assert (found.payer_inn, found.payer_name) == (PAYER_INN, "ООО Ромашка")


@pytest.mark.parametrize("junk", ["0", "000000000000", "5", "нет"])
def test_a_junk_inn_is_no_inn(junk):
    assert transfer(ПлательщикИНН=junk).payer_inn == ""


def test_a_line_break_inside_the_purpose_loses_nothing():
    assert transfer(НазначениеПлатежа="Оплата по счёту\r\n№ 10412").purpose == "Оплата по счёту № 10412"


def test_the_numbered_purpose_lines_are_used_only_without_the_whole_one():
    lines = {"НазначениеПлатежа1": "по счету 104", "НазначениеПлатежа2": "12, сумма 5000="}
    found = transfer(НазначениеПлатежа="", **lines)
    assert found.purpose == "по счету 104 12, сумма 5000="
    assert found.unbroken_purpose == "по счету 10412, сумма 5000="
    assert transfer(**lines).purpose == "Оплата по счёту № 10412"


def test_accounts_and_the_inn_decide_whose_money_it_is():
    statement = read(
        exchange_file(
            document(),
            document(ПлательщикСчет=OURS, ПолучательСчет=PAYER),
            document(ПлательщикСчет=OUR_SECOND),
            document(ПлательщикСчет=STRANGER, ПлательщикИНН=OUR_INN),
            document(ПолучательСчет=STRANGER, ПолучательРасчСчет=OURS),
            document(Сумма="0"),
        )
    )
    assert (len(statement.incoming), statement.outgoing, statement.own_money, statement.foreign) == (
        1,
        1,
        2,
        1,
    )
    assert warnings(statement) == [Wording.FOREIGN_DOCUMENTS, Wording.ZERO_AMOUNTS]


def test_money_from_another_account_in_the_same_file_is_own_money():
    statement = read(exchange_file(block(РасчСчет=STRANGER), document(ПлательщикСчет=STRANGER)))
    assert (statement.incoming, statement.own_money, warnings(statement)) == ((), 1, [Wording.OTHER_ACCOUNT])


def test_a_dollar_account_gives_dollars():
    dollars = "40702840200000000001"
    assert read(CLEAN.replace(OURS, dollars), own_accounts=[dollars]).incoming_totals == {"USD": 500000}


def test_overlapping_files_keep_twins_as_two_and_repeat_neither():
    early = read(exchange_file(document(), document()))
    late = read(exchange_file(document(Номер="56", Сумма="2000"), document(Номер="055"), document()))
    assert (len(keys(early)), len(keys(late) - keys(early)), len(keys(early) | keys(late))) == (2, 1, 3)


def test_two_payers_orders_with_one_number_are_two_transfers():
    assert transfer().key != transfer(ПлательщикСчет=STRANGER).key


@pytest.mark.parametrize("change", [{"ДатаПоступило": "08.05.2026"}, {"НазначениеПлатежа": "по счету 10415"}])
def test_a_known_row_that_has_changed_can_be_told(change):
    assert transfer(**change).key == transfer().key
    assert transfer(**change).content_key != transfer().content_key


@pytest.mark.parametrize(
    ("text", "day", "expected"),
    [
        (exchange_file(ДатаСоздания="10.05.2026"), 9, [Wording.UNFINISHED_DAY]),
        (exchange_file(ДатаСоздания=None, ДатаКонца="31.05.2026"), 19, [Wording.UNFINISHED_DAY]),
        (exchange_file(block(), ДатаНачала=None, ДатаКонца=None, РасчСчет=None), 10, []),
        (exchange_file(block(ВсегоПоступило="9000"), document()), None, [Wording.TOTALS_DIFFER]),
        (exchange_file(block(ВсегоПоступило="10"), document()), 10, [Wording.TOTALS_DIFFER]),
        (exchange_file(document(), Документ="Банковский ордер"), None, [Wording.FILTERED]),
        (exchange_file(*[block(ВсегоПоступило="5000")] * 2, document()), 10, []),
        (
            exchange_file(block(ВсегоПоступило="0", ВсегоСписано="5", КонечныйОстаток="-6")),
            10,
            [Wording.BALANCES_DIFFER],
        ),
        (
            exchange_file(
                block("07.05.2026", None, ВсегоПоступило="5000"),
                block("09.05.2026", None, ВсегоПоступило="700"),
                document(),
            ),
            8,
            [Wording.TOTALS_DIFFER],
        ),
    ],
)
def test_a_day_is_complete_only_if_it_was_over_and_all_its_money_is_listed(text, day, expected):
    statement = read(text)
    assert statement.coverage[0].complete_through == (date(2026, 5, day) if day else None)
    assert warnings(statement) == expected


def test_a_file_with_no_period_covers_no_day():
    statement = read(exchange_file(document(), ДатаНачала=None, ДатаКонца=None))
    assert (len(statement.incoming), statement.coverage, warnings(statement)) == (1, (), [Wording.NO_PERIOD])


@pytest.mark.parametrize(
    ("content", "wording"),
    [
        ("Дата;Сумма\r\n07.05.2026;5000", Wording.WRONG_KIND),
        (b"%PDF-1.7\0\0", Wording.WRONG_KIND),
        (b"", Wording.WRONG_KIND),
        (CLEAN.encode("cp1251").decode("latin-1").encode(), Wording.GARBLED),
        (exchange_file(document(ПлательщикСчет=OURS, ДатаПоступило=None)), Wording.ORDERS),
        (CLEAN.replace("КонецФайла", ""), Wording.CUT_OFF),
        (CLEAN.replace("КонецДокумента", ""), Wording.BROKEN_SECTION),
        (CLEAN.replace("СекцияДокумент", ""), Wording.BROKEN_SECTION),
        (CLEAN + CLEAN, Wording.JOINED_FILES),
        (CLEAN.replace(OURS, STRANGER), Wording.FOREIGN),
        (exchange_file(document(), РасчСчет=None), Wording.NO_ACCOUNT),
        (exchange_file(ДатаКонца="01.04.2026"), Wording.BAD_PERIOD),
        (exchange_file(document(Сумма=None)), Wording.MISSING_VALUE),
        (CLEAN.replace("Сумма=", "Сумма=1\r\nСумма="), Wording.TWO_VALUES),
        *[
            (exchange_file(document(Сумма=bad)), Wording.BAD_AMOUNT)
            for bad in ("1.234", "-5", "1e3", "9" * 14)
        ],
        *[(exchange_file(document(Дата=bad)), Wording.BAD_DATE) for bad in ("01/02/2026", "31.02.2026")],
    ],
    ids=lambda value: getattr(value, "name", "file"),
)
def test_a_file_that_cannot_be_trusted_is_refused_with_its_cause(content, wording):
    with pytest.raises(RefusedStatement) as refusal:
        read(content)
    assert refusal.value.remark.wording is wording


def test_a_refusal_names_the_line_and_the_value():
    with pytest.raises(RefusedStatement, match=r'Line 12: "1\.234" is not a clear amount'):
        read(exchange_file(document(Сумма="1.234")))


def test_a_file_over_the_limit_is_refused():
    with pytest.raises(RefusedStatement, match="32 MB"):
        read(b" " * (MAX_BYTES + 1))


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(0, len(CLEAN.rstrip()) - 1))
def test_a_file_cut_anywhere_imports_nothing(length):
    with pytest.raises(UnreadableFile):
        read(CLEAN[:length])


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    rows=st.lists(st.tuples(st.integers(1, 6), st.sampled_from([1, 500050]), st.integers(1, 2)), max_size=12),
    cuts=st.tuples(st.integers(1, 6), st.integers(1, 6)).map(sorted),
    encoding=st.sampled_from(["cp1251", "utf-8", "cp866", "utf-16"]),
)
def test_any_two_overlapping_exports_hold_each_transfer_once(rows, cuts, encoding):
    def export(chosen, encoding):
        documents = [
            document(Номер=number, Дата=f"0{day}.05.2026", Сумма=f"{amount // 100}.{amount % 100:02}")
            for day, amount, number in chosen
        ]
        return read(exchange_file(*documents).encode(encoding, errors="replace")).incoming

    early = export([row for row in rows if row[0] <= cuts[1]], "cp1251")
    late = export([row for row in reversed(rows) if row[0] >= cuts[0]], encoding)
    booked = {each.key: each.amount for each in early + late}
    assert sorted(booked.values()) == sorted(amount for _, amount, _ in rows)
