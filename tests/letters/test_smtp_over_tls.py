"""The two kinds of `EMAIL_URL` that a live system has, against a mail server on loopback that wants a password."""

import socket

import environ
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from notifications import smtp
from tests.support.certificates import self_signed
from tests.support.fakes import MailServer

TO = ["a@example.com"]


def send_three():
    with smtp.Connection() as connection:
        emails = [smtp.Email(subject="Счёт", body="Текст\n.\nещё", to=TO) for _ in range(3)]
        for email in emails:
            email.attach_alternative("<p>Текст</p>", "text/html")
        return [connection.send(email, TO).get(TO[0]) for email in emails]


@pytest.mark.filterwarnings("ignore:Session.login_data:DeprecationWarning")
@pytest.mark.parametrize("scheme", ["smtp+tls", "smtp+ssl"])
def test_letters_share_a_connection_and_a_wrong_certificate_gets_nothing(
    scheme, settings, tmp_path, monkeypatch
):
    def log_in(_server, _session, _envelope, _mechanism, given):
        logins.append(tuple(given))
        return AuthResult(success=True)

    def use(host, trusting):
        monkeypatch.setenv("SSL_CERT_FILE", str(trusting))
        for name, value in environ.Env.email_url_config(f"{scheme}://user:p%40ss@{host}:{port}").items():
            setattr(settings, name, value)

    (tls, certificate), (_tls, another) = self_signed(tmp_path), self_signed(tmp_path / "another")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server, logins = MailServer(), []
    # It counts only STARTTLS as TLS.
    way = (
        {"ssl_context": tls, "auth_require_tls": False}
        if scheme == "smtp+ssl"
        else {"tls_context": tls, "require_starttls": True}
    )
    controller = Controller(
        server, "127.0.0.1", port, server_hostname="localhost", authenticator=log_in, **way
    )
    controller.start()
    try:
        for host, trusting in [("127.0.0.1", another), ("localhost", certificate)]:
            use(host, trusting)
            for failure in send_three():
                assert (failure.blame, "CERTIFICATE_VERIFY_FAILED" in failure.error) == (
                    smtp.Blame.OURS,
                    True,
                )
        assert (logins, server.inbox) == ([], [])

        use("127.0.0.1", certificate)
        server.letters_to_a_connection = 2
        assert send_three() == [None] * 3
    finally:
        controller.stop()
    assert server.peers[0] == server.peers[1] != server.peers[2]
    assert logins == [(b"user", b"p@ss")] * 2
    assert [one.get_body("plain").get_content().split() for one in server.inbox] == [
        ["Текст", ".", "ещё"]
    ] * 3
