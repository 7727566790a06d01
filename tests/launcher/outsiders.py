"""Those who meet a running Dozhim from outside: the mail server, the seller's product and a member of staff."""

import re
from collections import defaultdict
from email import message_from_bytes, policy

import httpx2

from billing_project.local.processes import LOOPBACK, free_port
from tests.support.processes import wait_for


class MailServer:
    """Keeps the text of letters by the first part of the address."""

    def __init__(self):
        self.port = free_port()
        self.url = f"smtp://{LOOPBACK}:{self.port}"
        self.inbox = defaultdict(list)

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        letter = message_from_bytes(envelope.content, policy=policy.default)
        self.inbox[envelope.rcpt_tos[0].partition("@")[0]].append(letter.get_body(["plain"]).get_content())
        return "250 OK"


class Proxy(httpx2.HTTPTransport):
    """Stands where the HTTPS proxy would: whatever the address, the request goes to one port on loopback."""

    def __init__(self, port):
        super().__init__()
        self.port = port

    def handle_request(self, request):
        inner = httpx2.Request(
            request.method,
            request.url.copy_with(scheme="http", host=LOOPBACK, port=self.port),
            headers={**request.headers, "X-Forwarded-Proto": request.url.scheme},
            content=request.read(),
            extensions=request.extensions,
        )
        return super().handle_request(inner)


class Browser(httpx2.Client):
    def __init__(self, url, port):
        options = {"follow_redirects": True, "trust_env": False, "timeout": 120}
        super().__init__(base_url=url, transport=Proxy(port), headers={"Origin": url}, **options)

    def read(self, path):
        page = self.get(path)
        assert page.status_code == 200, (path, page.text)
        return page.text

    def submit(self, path, **values):
        """Open a page and send its form. Returns the page that it leads to."""
        hidden = dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', self.read(path)))
        page = self.post(path, data=hidden | values)
        assert (page.status_code, "errorlist" in page.text) == (200, False), page.text
        return page.text


class Product:
    """The seller's product, as it talks to the API."""

    def __init__(self, http, key):
        self.http, self.key = http, key

    def call(self, method, path, **body):
        headers = {"Authorization": f"Bearer {self.key}"}
        answer = self.http.request(method, f"/api/v1{path}", json=body or None, headers=headers)
        assert answer.is_success, answer.text
        return answer.json()

    def items(self, path):
        return self.call("GET", path)["items"]

    def jump(self, day):
        self.call("POST", "/sandbox/clock", to=f"2027-{day}T11:00:00+03:00", run=False)

    def letters(self, name):
        return [letter["kind"] for letter in self.items(f"/customers/{name}/messages")]

    def wait_for_letter(self, kind, *names):
        for name in names:
            wait_for(lambda name=name: kind in self.letters(name), seconds=120)

    def charges(self, name):
        charges = self.items(f"/sandbox/charges?customer={name}")
        return [(charge["at"][5:10], charge["succeeded"]) for charge in charges]

    def subscription(self, name, *fields):
        [subscription] = self.items(f"/subscriptions?customer={name}")
        return tuple(subscription[field] for field in fields)

    def health(self):
        answer = self.http.get("/health")
        return answer.status_code, answer.json()["failing"]
