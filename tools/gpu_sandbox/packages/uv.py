"""Runs uv, with the index settings of uv and of pip."""

import functools
import os
import re
import shutil
import subprocess
import sys
import urllib.parse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from gpu_sandbox.base.errors import GpuSandboxError
from gpu_sandbox.packages import web
from gpu_sandbox.packages.index import Sources

# pip's name for each setting that says where or how to download, and uv's variable for it.
PIP_SETTINGS = {
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "extra-index-url": "UV_INDEX",
    "find-links": "UV_FIND_LINKS",
    "index-url": "UV_DEFAULT_INDEX",
    "no-index": "",  # uv has only a flag for it.
    "proxy": "HTTPS_PROXY",
    "trusted-host": "UV_INSECURE_HOST",
}
_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")


def find_uv() -> str | None:
    """The uv that was installed with this package, or else the one on PATH."""
    try:
        from uv import find_uv_bin

        return find_uv_bin()
    except (ImportError, FileNotFoundError):
        return shutil.which("uv")


class Uv:
    """The program `path`. Where `pip_settings` and uv's own both name something, pip's win."""

    def __init__(self, path: str, pip_settings: Mapping[str, str]) -> None:
        self._command = [path, "pip", "compile", "--color=never", "--no-header"]
        self._command += ["--python", sys.executable, "--no-python-downloads"]
        if pip_settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            self._command.append("--no-index")
        self._env = {**os.environ, **_variables(pip_settings)}
        if "extra-index-url" in pip_settings and (
            main := self._source_options().get("--index-url")
        ):
            # uv looks in the extra indexes first, and skips a version if the first index that has
            # it lacks the right wheel. An extra index often has only some of a version's wheels.
            *first, last = [*main, *pip_settings["extra-index-url"].split()]
            self._env |= {"UV_INDEX": " ".join(first), "UV_DEFAULT_INDEX": last}

    def compile(
        self, arguments: Sequence[str], requirements: Sequence[str] = (), **env: str
    ) -> subprocess.CompletedProcess[str]:
        """Run `uv pip compile` on `requirements`, with more variables in `env`."""
        return subprocess.run(
            [*self._command, *arguments, "-"],
            input="\n".join(requirements),
            env={name: value for name, value in (self._env | env).items() if value},
            capture_output=True,
            text=True,
            errors="replace",
        )

    @functools.cached_property
    def sources(self) -> Sources:
        """Where uv looks, in the order that it does."""
        options = self._source_options()
        indexes = [*options.get("--extra-index-url", ()), *options.get("--index-url", ())]
        logins = dict(_index_logins())
        indexes = [logins.get(url.rstrip("/"), url) for url in indexes]
        return Sources(indexes, options.get("--find-links", ()))

    def is_configured(self) -> bool:
        """Whether the user has told uv where to download from."""
        cleared = dict.fromkeys([*_INDEX_VARIABLES, "UV_FIND_LINKS", "UV_CONFIG_FILE"], "")
        return self._source_options() != self._source_options(UV_NO_CONFIG="1", **cleared)

    def _source_options(self, **env: str) -> dict[str, list[str]]:
        done = self.compile(["--offline", "--emit-index-url", "--emit-find-links"], **env)
        if done.returncode:
            raise GpuSandboxError("uv", "cannot read its settings", f"It said:\n{done.stderr}")
        options: dict[str, list[str]] = {}
        for option, url in re.findall(r"^(--\S+) (.+)$", done.stdout, re.M):
            options.setdefault(option, []).append(url)
        return options


def _variables(pip_settings: Mapping[str, str]) -> dict[str, str]:
    found = {
        variable: " ".join(pip_settings[name].split())
        for name, variable in PIP_SETTINGS.items()
        if variable and name in pip_settings
    }
    if "UV_FIND_LINKS" in found:  # pip skips a folder that does not exist, where uv would stop.
        links = [(link, web.local_path(link)) for link in found["UV_FIND_LINKS"].split()]
        found["UV_FIND_LINKS"] = ",".join(link for link, path in links if not path or path.exists())
    if "UV_INDEX" in found or "UV_FIND_LINKS" in found:  # pip looks in all of them.
        found["UV_INDEX_STRATEGY"] = os.getenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    return found


def _index_logins() -> Iterator[tuple[str, str]]:
    """For each index that has UV_INDEX_<NAME>_PASSWORD, its URL without and with that login."""
    if not any(re.fullmatch(r"UV_INDEX_\w+_PASSWORD", name) for name in os.environ):
        return
    for name, url in _named_indexes():
        prefix = f"UV_INDEX_{re.sub(r'[^A-Z0-9]', '_', name.upper())}"
        user, password = (os.getenv(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD"))
        if password:
            login = ":".join(urllib.parse.quote(text, safe="") for text in (user, password))
            yield url.rstrip("/"), web.without_login(url).replace("://", f"://{login}@", 1)


def _named_indexes() -> Iterator[tuple[str, str]]:
    """uv prints the URLs of its indexes but not their names, so these come from its settings."""
    from gpu_sandbox.packages.toml import read_toml

    for variable in _INDEX_VARIABLES:
        yield from re.findall(r"(?<!\S)([\w.-]+)=(\S+)", os.getenv(variable, ""))
    user = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "uv")
    folders = [Path.cwd(), *Path.cwd().parents, user, Path("/etc/uv")]
    paths = [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]
    for path in filter(Path.is_file, [Path(os.getenv("UV_CONFIG_FILE", "")), *paths]):
        document = read_toml(path)
        for index in document.get("tool", {}).get("uv", document).get("index", ()):
            yield index.get("name", ""), index["url"]
