"""Records the acts that release 0.1.0 shows for this folder's database. It had no call for them. Run it like `make`."""

import json
import lzma
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main(checkout):
    os.chdir(checkout)
    sys.path.insert(0, str(checkout))
    import django

    from billing_project.local import programs, servers

    with servers.throwaway() as addresses:
        psql = [programs.locate("initdb").with_name("psql"), "--quiet", addresses["DATABASE_URL"]]
        database = lzma.decompress((HERE / "database.sql.xz").read_bytes())
        subprocess.run(psql, input=database, check=True, stdout=subprocess.DEVNULL)
        os.environ.update(addresses, DJANGO_SETTINGS_MODULE="tests.settings")
        django.setup()
        from core import clock, money
        from core.workdays import DAY
        from subscriptions import acts

        shown = {}
        for invoice in acts.served(clock.now().date()):
            lines = acts._lines(invoice)
            sums = (money.to_text(sum(getattr(line, name) for line in lines)) for name in ("amount", "vat"))
            shown[invoice.number] = [str(invoice.served_until - DAY), *sums]
    (HERE / "acts.json.xz").write_bytes(lzma.compress(json.dumps(shown, indent=1).encode()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
