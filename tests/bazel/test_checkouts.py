"""The real sandbox, from two more checkouts that share a remote cache and have no package index."""

import base64
import csv
import json
import socket
import subprocess
import time
import zipfile
from pathlib import Path

import pytest

from gpu_sandbox.base.files import sha256_of
from tests.support import copy_checkout
from tests.support.bazel import Workspace, only_server
from tests.support.index import pip_env

pytestmark = [pytest.mark.bazel, pytest.mark.real, pytest.mark.wide]

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp;
  uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {
    listen 127.0.0.1:PORT; root cache;
    dav_methods PUT; create_full_put_path on; client_max_body_size 0;
  }
}
"""


@pytest.fixture(scope="module")
def remote_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nginx")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "nginx.conf").write_text(NGINX.replace("PORT", str(port)))
    with subprocess.Popen(
        ["/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    ) as nginx:
        while not (folder / "nginx.pid").exists():
            assert nginx.poll() is None
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
        nginx.terminate()


def hashes(folder):
    return {str(p.relative_to(folder)): sha256_of(p) for p in folder.rglob("*") if p.is_file()}


def spawns(log):
    text, decoder, found = log.read_text().lstrip(), json.JSONDecoder(), []
    while text:
        spawn, end = decoder.raw_decode(text)
        found.append(spawn)
        text = text[end:].lstrip()
    return found


@pytest.fixture(scope="module")
def builds(real_sandbox, remote_cache, tmp_path_factory):
    """For each checkout: its files' hashes, its spawns, and Bazel's repository cache."""
    results = []
    with only_server():
        for name in ("first", "the/second-one"):
            folder = tmp_path_factory.mktemp("checkout")
            checkout = Workspace(copy_checkout(folder / name), folder / "output")
            flags = [f"--remote_cache={remote_cache}", f"--execution_log_json_file={folder}/log"]
            try:
                checkout.bazel("build", *flags, "//runtimes/cuda:sandbox", env=pip_env(no_index=1))
                cache = Path(checkout.bazel("info", "repository_cache").stdout.strip())
                built = hashes(checkout.path / "bazel-bin/runtimes/cuda/sandbox")
                results.append((built, spawns(folder / "log"), cache))
            finally:
                checkout.close()
    return results


def test_every_checkout_gives_the_same_bytes(builds, real_sandbox):
    (first, ran, _), (second, _, _) = builds
    assert not any(spawn.get("cacheHit") for spawn in ran)
    assert first == second == hashes(real_sandbox)


def test_the_second_checkout_runs_only_the_assembly(builds):
    _, ran, _ = builds[1]
    assert [spawn["mnemonic"] for spawn in ran if not spawn.get("cacheHit")] == ["CopyToDirectory"]
    assert {"PatchElf", "CheckElf", "VerifySandbox", "CppCompile"} <= {s["mnemonic"] for s in ran}


def test_our_actions_hold_no_absolute_path(builds):
    ours = [spawn for spawn in builds[0][1] if not spawn["mnemonic"].startswith("Cpp")]
    words = [word for spawn in ours for word in spawn["commandArgs"]]
    words += [file["path"] for spawn in ours for file in spawn["inputs"]]
    assert ours and [word for word in words if word.startswith("/") or ":/" in word] == []


def test_every_nvidia_file_is_its_wheels(builds, real_sandbox):
    built, _, cache = builds[0]
    manifest = json.loads((real_sandbox / "manifest.json").read_text())
    published = set()
    for component in manifest["components"].values():
        for package in (
            each for each in component["packages"] if each["name"].startswith("nvidia")
        ):
            with zipfile.ZipFile(
                cache / f"content_addressable/sha256/{package['sha256']}/file"
            ) as wheel:
                (record,) = [name for name in wheel.namelist() if name.endswith("/RECORD")]
                rows = csv.reader(wheel.read(record).decode().splitlines())
                published |= {
                    base64.urlsafe_b64decode(row[1][7:] + "=").hex() for row in rows if row[1]
                }
    owners = {
        entry["component"]
        for path, entry in manifest["files"].items()
        if built[path] not in published
    }
    assert owners == {"gpu_sandbox", "libpjrt_cuda", "zlib1g"}
