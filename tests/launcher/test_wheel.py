import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.processes import ROOT, clean_environment

RENDER = """
import django, billing_project
from django.contrib.staticfiles import finders
from django.template.loader import render_to_string
from django.test import Client
django.setup()
print(billing_project.__file__, finders.find("portal/portal.css"), sep="\\n")
print(Client().get("/static/portal/portal.css").status_code)
print(render_to_string("404.html"))
"""


def build(target, source):
    command = [sys.executable, "-m", "hatchling", "build", "--target", target]
    subprocess.run(command, cwd=source, check=True)
    [built] = (source / "dist").iterdir()
    return built


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A wheel built the long way, through the sdist, and unpacked as an installer would."""
    folder = tmp_path_factory.mktemp("wheel")
    local = shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__", "var", "dist", "*.mo")
    shutil.copytree(ROOT, folder / "checkout", ignore=local)
    subprocess.run(["tar", "-xf", build("sdist", folder / "checkout"), "-C", folder], check=True)
    [unpacked] = folder.glob("dozhim-*")
    with zipfile.ZipFile(build("wheel", unpacked)) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_renders_russian_and_finds_static_files_outside_the_checkout(installed, tmp_path):
    settings = ("MODE", "URL", "SECRET_KEY", "ENCRYPTION_KEYS")
    environment = clean_environment(
        PYTHONPATH=str(installed),
        DJANGO_SETTINGS_MODULE="billing_project.settings",
        **{
            name: os.environ[name]
            for name in ["DATABASE_URL", "REDIS_URL", *(f"BILLING_{s}" for s in settings)]
        },
    )
    output = subprocess.check_output([sys.executable, "-c", RENDER], cwd=tmp_path, env=environment, text=True)
    assert output.splitlines()[:3] == [
        str(installed / "billing_project" / "__init__.py"),
        str(installed / "portal" / "static" / "portal" / "portal.css"),
        "200",
    ]
    assert "Такой страницы нет" in output


def test_the_wheel_holds_every_app_and_the_command_but_no_tests(installed):
    def packages(folder):
        return {marker.parent.name for marker in folder.glob("*/__init__.py")}

    assert packages(installed) == packages(ROOT) - {"tests", "benchmarks"}
    [entry_points] = installed.glob("*.dist-info/entry_points.txt")
    assert "dozhim = billing_project.cli:main" in entry_points.read_text()
