"""An email must read back as what was given."""

from email import message_from_bytes, policy
from email.header import decode_header, make_header

import pytest

from notifications import mime
from notifications.smtp import Email

NAME = "ООО «Пример и компания», отдел выставления счетов"
TEXTS = [
    "Plain",
    "Счёт № 10001 на 1\xa0000,00\xa0₽ не оплачен 🙂 " * 40,
    "=?utf-8?b?eA==?= looks encoded",
    "x" * 2000,
    "a\r\nBcc: evil@example.com\n.\n--\rb",
]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_an_email_reads_back_the_same(text, settings):
    settings.DEFAULT_FROM_EMAIL = f'"{NAME}" <billing@example.com>'
    email = Email(
        subject=text.strip(), body=text, to=["a@пример.рф", "o'b@example.com"], reply_to=["r@example.com"]
    )
    email.attach_alternative(f"<p>{text}</p>", "text/html")
    one_line = " ".join(text.strip().splitlines())
    sent = mime.as_bytes(email)
    read = message_from_bytes(sent.replace(b"\r\n", b"\n"), policy=policy.default)

    assert sent.count(b"\n") == sent.count(b"\r") == sent.count(b"\r\n")
    assert max(map(len, sent.splitlines())) <= 998
    assert not [defect for part in read.walk() for defect in part.defects]
    assert (read["Subject"], read["Bcc"], read["Reply-To"]) == (one_line, None, "r@example.com")
    # Python's parser of addresses puts a space between the encoded words of a long name; RFC 2047 says not to.
    sender = make_header(decode_header(message_from_bytes(sent)["From"]))
    assert (str(sender), len(read["From"].addresses)) == (f"{NAME} <billing@example.com>", 1)
    assert read["To"] == "a@xn--e1afmkfd.xn--p1ai, o'b@example.com"
    assert read["Message-ID"] == email.extra_headers["Message-ID"]
    assert [part.get_content().splitlines() for part in read.iter_parts()] == [
        text.splitlines(),
        f"<p>{text}</p>".splitlines(),
    ]
