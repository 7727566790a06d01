"""Building the package and installing it as a user would, with nothing that only development brings."""

import ast
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.processes import ROOT, clean_environment

LOCAL = shutil.ignore_patterns(
    ".git", ".venv", ".*_cache", ".hypothesis", "__pycache__", "var", "dist", "*.mo"
)
# uv is many times quicker than pip, but reads none of its settings.
PIP_TO_UV = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "cert": ("SSL_CERT_FILE", " "),
}


def copy_checkout(folder):
    """What git would hold if the work in hand were committed."""
    return shutil.copytree(ROOT, folder, ignore=LOCAL)


def build_wheel(folder):
    """The long way, through the sdist."""
    sdist = _build("sdist", copy_checkout(folder / "checkout"))
    subprocess.run(["tar", "-xf", sdist, "-C", folder], check=True)
    [unpacked] = folder.glob("dozhim-*")
    return _build("wheel", unpacked)


def install(environment, *what):
    """Into a new virtual environment. As constraints, the pins choose versions and add no package."""
    _uv("venv", f"--python={sys.executable}", environment)
    _uv("pip", "install", f"--python={environment}", f"--constraint={ROOT / 'requirements.txt'}", *what)
    return environment


def packages_in(environment):
    [folder] = environment.glob("lib/*/site-packages")
    return folder


def _build(target, source):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "--target", target], cwd=source, check=True)
    [built] = (source / "dist").iterdir()
    return built


def _uv(*arguments):
    environment = _index_settings() | clean_environment()
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], env=environment, check=True)


def _index_settings():
    # An environment that uv made has no pip, but the machine may.
    pip = shutil.which("pip", path=Path(sys.executable).parent) or shutil.which("pip3")
    listed = subprocess.check_output([pip, "config", "list"], text=True) if pip else ""
    given = dict(line.split("=", 1) for line in listed.splitlines())
    # Like pip, take the best version that any index has.
    found = {"UV_INDEX_STRATEGY": "unsafe-best-match"}
    for section in ("global", "install", ":env:"):
        for option, (variable, separator) in PIP_TO_UV.items():
            if value := given.get(f"{section}.{option}"):
                found[variable] = separator.join(ast.literal_eval(value).split())
    return found
