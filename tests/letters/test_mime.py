"""An email must read back as what was given."""

from email import message_from_bytes, policy

import pytest

from notifications import mime
from notifications.smtp import Email

TEXTS = [
    "Plain",
    "Счёт № 10001 на 1\xa0000,00\xa0₽ не оплачен 🙂 " * 40,
    "=?utf-8?b?eA==?= looks encoded",
    "x" * 2000,
    "a\r\nBcc: evil@example.com\n.\n--\rb",
]


@pytest.mark.parametrize("text", TEXTS, ids=range(len(TEXTS)))
def test_an_email_reads_back_the_same(text, settings):
    settings.DEFAULT_FROM_EMAIL = '"ООО «Пример», счета" <billing@example.com>'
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
    assert read["From"].addresses[0].display_name == "ООО «Пример», счета"
    assert read["To"] == "a@xn--e1afmkfd.xn--p1ai, o'b@example.com"
    assert read["Message-ID"] == email.extra_headers["Message-ID"]
    assert [part.get_content().splitlines() for part in read.iter_parts()] == [
        text.splitlines(),
        f"<p>{text}</p>".splitlines(),
    ]
