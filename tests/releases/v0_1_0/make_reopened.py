"""Makes a second, small database with release 0.1.0, and records how it went on. Run it like `make`.

Each customer paid 400 of 1,000, staff put the balance on a new invoice, and then the 400 were taken back.
"""

import json
import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
API_KEY = "dz_kept-with-release-0-1-0-for-tests"
CARRIED_ON_TO = "2027-02-20T15:00"


def play(dump):
    import questions
    from subscriptions.waivers import Choice

    from api import keys
    from payments import corrections, settlement
    from payments.models import Payment
    from tests.api.conftest import Api
    from tests.b2b.scenes import on_invoice
    from tests.story import Story

    story, api = Story(), Api(keys.issue("product", secret=API_KEY)[1])
    names = ("both-open", "balance-paid", "moved-again")
    people = {name: story.subscriber("link", paid_until="02-03", external_id=name) for name in names}
    story.run_to("02-04")
    for name, payer in people.items():
        payer.pay(400)
        on_invoice(payer, corrections.write_off, payer.invoices[0], "By agreement", Choice.REISSUE)
        if name == "balance-paid":
            payer.pay()
        with payer.acting("staff:administrator") as account:
            first = account.get(Payment, payer.customer.payments.earliest("pk").id)
            settlement.take_back(account, first, amount=first.amount, kind="reversal", reason="A typo")
        if name == "moved-again":
            on_invoice(payer, corrections.write_off, payer.invoices[0], "By agreement", Choice.REISSUE)
    story.run_to("02-05")

    def standing():
        return questions.standing(lambda path: api.send("GET", path))

    record = {"database": dump(), "api_key": API_KEY, "standing": standing()}
    story.run_to(CARRIED_ON_TO.replace("T", " "))
    return record | {"carried_on_to": CARRIED_ON_TO, "standing_later": standing()}


def main(checkout):
    os.chdir(checkout)
    sys.path[:0] = [str(checkout), str(HERE.parent)]
    import django
    from django.core.management import call_command
    from django.test.utils import setup_test_environment

    from billing_project.local import programs, servers

    with servers.throwaway() as addresses:
        os.environ.update(addresses, DJANGO_SETTINGS_MODULE="tests.settings")
        django.setup()
        setup_test_environment()
        call_command("migrate", verbosity=0)
        pg_dump = programs.locate("initdb").with_name("pg_dump")
        command = [pg_dump, "--no-owner", "--no-privileges", addresses["DATABASE_URL"]]
        # Older versions of psql do not know these two commands.
        record = play(
            lambda: re.sub(r"(?m)^\\(un)?restrict .*\n", "", subprocess.check_output(command, text=True))
        )
    (HERE / "reopened.json.xz").write_bytes(lzma.compress(json.dumps(record, indent=1).encode(), preset=9))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
