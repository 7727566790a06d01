import ssl
from datetime import UTC, date, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from payments.bank.formats.remarks import Wording
from payments.bank.formats.tbank import BankFailure, StatementClient
from tests.support.exchange_files import (
    OUR_INN,
    OUR_SECOND,
    OURS,
    PAYER,
    PAYER_INN,
    document,
    exchange_file,
    read,
)
from tests.support.fake_bank import HANG, TOKEN, running_bank


@pytest.fixture
def bank():
    with running_bank() as running:
        yield running


def fetch(bank, now="2026-05-11T07:00:00Z", token=TOKEN, **options):
    return StatementClient(token, base_url=bank.url, **options).fetch(
        OURS,
        first_date=date(2026, 5, 1),
        last_date=date(2026, 5, 10),
        own_accounts=[OUR_SECOND],
        own_inn=OUR_INN,
        now=datetime.fromisoformat(now),
    )


def failure(bank, **options):
    with pytest.raises(BankFailure) as caught:
        fetch(bank, **options)
    return caught.value


def test_the_api_and_a_file_give_the_same_keys_twins_included(bank):
    bank.receive()
    bank.receive(payer={"inn": PAYER_INN, "account": PAYER}, payPurpose="ОПЛАТА ПО СЧЕТУ N 10412")
    polled, uploaded = fetch(bank).incoming, read(exchange_file(document(), document())).incoming
    assert len({each.key for each in polled}) == 2
    assert [(each.key, each.content_key) for each in polled] == [
        (each.key, each.content_key) for each in uploaded
    ]


def test_a_reply_without_the_orders_details_still_has_the_files_loose_key(bank):
    bank.receive(docDate=None, documentNumber=None, payer={"inn": PAYER_INN})
    [polled], [uploaded] = fetch(bank).incoming, read(exchange_file(document())).incoming
    assert polled.key != uploaded.key
    assert polled.loose_key == uploaded.loose_key


def test_an_id_that_changes_overnight_leaves_the_key_alone(bank):
    operation = bank.receive()
    [before] = fetch(bank).incoming
    operation["operationId"] = "another"
    [after] = fetch(bank).incoming
    assert (after.key, after.bank_id) == (before.key, "another")


def test_all_pages_are_read_and_a_row_that_two_of_them_hold_counts_once(bank):
    bank.page_size = 2
    for number in range(4):
        bank.receive(documentNumber=str(number), accountAmount=1234.57)
    bank.operations.insert(2, bank.operations[1])
    assert fetch(bank).incoming_totals == {"RUB": 4 * 123457}
    assert len(bank.queries) == 3


def test_days_are_moscow_days(bank):
    for at in (
        "2026-04-30T20:59:59Z",
        "2026-04-30T21:00:00Z",
        "2026-05-10T20:59:59.5Z",
        "2026-05-10T21:00:00Z",
    ):
        bank.receive(at)
    assert [each.posted_date for each in fetch(bank).incoming] == [date(2026, 5, 1), date(2026, 5, 10)]


def test_debits_and_own_money_are_only_counted(bank):
    bank.receive(typeOfOperation="Debit", receiver={"acct": PAYER})
    bank.receive(payer={"acct": OUR_SECOND})
    bank.receive(payer={"acct": PAYER, "inn": OUR_INN})
    statement = fetch(bank)
    assert (statement.incoming, statement.outgoing, statement.own_money) == ((), 1, 2)


def test_an_unconfirmed_credit_is_not_booked_and_keeps_its_day_incomplete(bank):
    operation = bank.receive(operationStatus="Authorization")
    waiting = fetch(bank)
    operation["operationStatus"] = "Transaction"
    confirmed = fetch(bank)
    assert (len(waiting.incoming), waiting.coverage[0].complete_through) == (0, date(2026, 5, 6))
    assert (len(confirmed.incoming), confirmed.coverage[0].complete_through) == (1, date(2026, 5, 10))


@pytest.mark.parametrize(("now", "day"), [("2026-05-11T02:59+03:00", 9), ("2026-05-11T03:00+03:00", 10)])
def test_a_day_is_complete_once_the_bank_has_closed_it(bank, now, day):
    assert fetch(bank, now).coverage[0].complete_through == date(2026, 5, day)


@pytest.mark.parametrize(
    ("mishap", "wording", "needs_staff"),
    [
        ((403, {}), Wording.BANK_DENIED, True),
        ((400, {"errorMessage": f"Bad request with {TOKEN}"}), Wording.BANK_REFUSED, True),
        ((429, {}), Wording.BANK_UNAVAILABLE, False),
        ((502, "<html>"), Wording.BANK_UNAVAILABLE, False),
        ((200, "<html>"), Wording.BANK_UNREADABLE, True),
        ((200, {}), Wording.BANK_UNREADABLE, True),
        ((200, {"operations": [], "nextCursor": "1"}), Wording.BANK_UNREADABLE, True),
    ],
)
def test_trouble_on_a_later_page_fails_the_whole_poll(bank, mishap, wording, needs_staff):
    bank.page_size = 1
    bank.receive()
    bank.receive()
    bank.mishaps = [None, mishap]
    error = failure(bank)
    assert (error.remark.wording, error.needs_staff) == (wording, needs_staff)
    assert TOKEN not in str(error)


def test_a_bank_that_never_answers_is_given_up_on(bank):
    bank.mishaps = [HANG]
    assert "ReadTimeout" in str(failure(bank, timeout_seconds=0.2))


@pytest.mark.parametrize(
    "change",
    [{"accountAmount": None}, {"accountAmount": 1.005}, {"accountAmount": -5}, {"typeOfOperation": "?"}],
)
def test_an_operation_that_cannot_be_read_is_never_skipped(bank, change):
    bank.receive(**change)
    assert failure(bank).remark.wording is Wording.BANK_UNREADABLE


def test_an_amount_in_another_currency_is_not_taken_for_the_accounts(bank):
    bank.receive(accountAmount=None, operationAmount=12, operationCurrencyDigitalCode="840")
    assert failure(bank).remark.wording is Wording.BANK_UNREADABLE


def test_wrong_settings_are_told_apart(bank, tmp_path):
    assert failure(bank, token="lapsed").remark.wording is Wording.BANK_DENIED
    assert failure(bank, token="то\nкен").remark.wording is Wording.BAD_BANK_SETTINGS
    assert failure(bank, extra_ca_file=str(tmp_path / "gone.pem")).remark.wording is Wording.BAD_BANK_SETTINGS


def test_a_certificate_is_trusted_only_with_the_extra_ca(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=Test bank")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    (tmp_path / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    with running_bank(tls) as bank:
        bank.receive()
        assert "CERTIFICATE_VERIFY_FAILED" in str(failure(bank))
        assert len(fetch(bank, extra_ca_file=str(tmp_path / "ca.pem")).incoming) == 1
