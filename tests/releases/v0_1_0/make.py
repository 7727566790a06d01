"""Makes this folder's database and answers with the code of release 0.1.0.

    git worktree add /tmp/dozhim-0.1.0 4e0f815
    .venv/bin/python tests/releases/v0_1_0/make.py /tmp/dozhim-0.1.0

Everything that it and `history` import comes from that checkout, the tests' helpers too.
"""

import json
import lzma
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent


def main(checkout):
    os.chdir(checkout)
    sys.path[:0] = [str(checkout), str(HERE.parent)]
    subprocess.run([sys.executable, "-m", "billing_project.translations", "compile"], check=True)
    import django

    from billing_project.local import programs, servers

    with servers.throwaway() as addresses:
        os.environ.update(addresses, DJANGO_SETTINGS_MODULE="tests.settings")
        django.setup()
        import history

        def keep_database():
            pg_dump = programs.locate("initdb").with_name("pg_dump")
            command = [pg_dump, "--no-owner", "--no-privileges", "--no-comments", addresses["DATABASE_URL"]]
            dump = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
            # Older versions of psql do not know these two commands.
            keep("database.sql.xz", re.sub(rb"(?m)^\\(un)?restrict .*\n", b"", dump))

        record = history.play(keep_database)
        keep("answers.json.xz", json.dumps(record, ensure_ascii=False, indent=1).encode())


def keep(name, content):
    (HERE / name).write_bytes(lzma.compress(content, preset=9))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
