import errno
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile

import pytest

from gpu_sandbox.spec.locks import find_lock
from tests.packages.archives import write_archives
from tests.packages.website import serve_folder
from tests.support import ROOT, cli, run, shared_library
from tests.support.toy_cuda import sha256, write_wheel

pytestmark = pytest.mark.slow

CUDART = "nvidia-cuda-runtime"
PLUGIN = ("--plugin", "13.0.1", "--architecture", "x86_64", "--out", "lock")


def versions(path):
    locked = find_lock(path).architectures["x86_64"]
    return {name: packages[0].version for name, packages in locked.items()}


def wheel_names(path, component):
    return [each.name for each in find_lock(path).architectures["x86_64"][component]]


def test_a_plugins_lock_honours_the_wheels(tmp_path, lock):
    assert "Wrote lock: CUDA 13.0, plugin 13.0.1" in lock(*PLUGIN).stdout
    document = json.loads((tmp_path / "lock").read_text())
    locked = document["architectures"]["x86_64"]
    assert (document["format_version"], locked["nccl"][0]["version"]) == (2, "14.0")
    assert "lib/libnccl.so.3" in locked["nccl"][0]["files"]
    assert "lib/libnccl.so.4" in locked["nccl_for_ep"][0]["files"]
    assert {"cuda_crt", "xla_headers", "zlib1g"} < locked.keys() and "libcurand" not in locked


def test_pins_and_added_components(tmp_path, lock):
    lock(*PLUGIN, "--pin", "NCCL = 13.0.1", "--components", "libcurand")
    found = versions(tmp_path / "lock")
    assert (found["nccl"], found["libcurand"]) == ("13.0.1", "13.0.1")  # Not the newest cuRAND.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*PLUGIN, "--pin=nccl==15.0"], "nvidia-nccl-cu13<15"),
        ([*PLUGIN, "--pin=numpy==2"], "Pin one of"),
        ([*PLUGIN, "--pin=-e ."], "is not a requirement"),
        ([*PLUGIN, "--cuda=11.8"], "is not a version of CUDA 12 or 13"),
        ([*PLUGIN, "--components=rccl"], "unknown component 'rccl'"),
        ([*PLUGIN, "--components=cuda_compat"], "--redistrib"),
        (["--for=flame==2", "--for=spark"], "on nvidia-nccl-cu13==14.0"),
        (["--for=flame", "--cuda=12.9"], "the other packages are for CUDA 13"),
        (["--for=helper"], "helper: needs no library of CUDA 12 or 13"),
        (["--requirements=./lock"], "is the file of requirements"),
        (["--requirements=absent.txt"], "absent.txt: no such file"),
    ],
)
def test_a_bad_request_is_explained_and_keeps_the_old_lock(tmp_path, lock, arguments, message):
    (tmp_path / "lock").write_text("old")
    assert message in lock(*arguments, "--out", "lock", code=1).stderr
    assert sorted(os.listdir(tmp_path)) == ["lock", "tmp"]
    assert (tmp_path / "lock").read_text() == "old"


@pytest.mark.parametrize(("word", "message"), [("--out=x", "what to lock"), ("--for=x", "--out")])
def test_a_missing_option_is_a_usage_error(word, message):
    done = cli("lock", word, check=False)
    assert done.returncode == 2 and message in done.stderr.splitlines()[-1]


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
@pytest.mark.parametrize("moment", ["", "nvidia_nccl"], ids=["resolving", "downloading"])
def test_a_stopped_run_leaves_nothing_for_long(tmp_path, wheels, use, number, moment):
    (tmp_path / "lock").write_text("old")
    (temporary := tmp_path / "tmp").mkdir()
    command = "env", "--default-signal", f"TMPDIR={temporary}", f"PYTHONPATH={ROOT}/tools"
    command += sys.executable, "-m", "gpu_sandbox", "lock", *PLUGIN

    def stop():
        is_downloading = any(temporary.glob("*.partial"))
        if not moment or (is_downloading and moment in site.requests[-1][0]):
            site.before_answer = lambda: None
            os.killpg(process.pid, number)

    with serve_folder(wheels) as site:
        use(no_index=1, find_links=site.url)
        site.before_answer = stop
        process = subprocess.Popen(command, start_new_session=True)
        assert process.wait() == (-number if number == signal.SIGKILL else 128 + number)
        assert (tmp_path / "lock").read_text() == "old"
        litter = [*temporary.iterdir(), *tmp_path.glob(".*")]
        assert bool(litter) == (number == signal.SIGKILL)
        run(*command)
    assert "nccl" in versions(tmp_path / "lock")
    assert [*temporary.iterdir(), *tmp_path.glob(".*")] == []


def test_a_folder_as_output_fails_before_any_work(lock):
    said = lock("--for", "flame", "--out", "tmp", code=1).stderr
    assert "tmp: is not a regular file" in said and "Resolving" not in said


def test_a_framework_gets_what_it_pins_and_a_command_that_installs_it(tmp_path, lock):
    command = lock("--for", "Flame<2", "--out", "lock").stdout.splitlines()[-1]
    found = find_lock(tmp_path / "lock")
    assert (found.components, found.seal) == (("cuda_cudart", "nccl"), "process")
    assert (found.requirements, found.format_version) == (("flame==1.0",), 2)
    assert versions(tmp_path / "lock")["nccl"] == "13.0.1"
    assert "libpjrt_cuda" not in versions(tmp_path / "lock")
    run(sys.executable, "-m", *shlex.split(command), "--target", tmp_path / "site")
    installed = sorted(path.name for path in (tmp_path / "site").glob("*.dist-info"))
    assert installed == ["flame-1.0.dist-info", "helper-1.0.dist-info"]


@pytest.fixture
def index(tmp_path, wheels, use, lock):
    """A server with an index of the wheels, with hashes and metadata. pip is set to use it."""
    for wheel in wheels.iterdir():
        folder = tmp_path / "simple" / wheel.name.partition("-")[0].replace("_", "-")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(wheel, folder)
        with zipfile.ZipFile(wheel) as members, open(folder / "index.html", "a") as page:
            (metadata,) = (name for name in members.namelist() if name.endswith("METADATA"))
            (folder / f"{wheel.name}.metadata").write_bytes(members.read(metadata))
            link = f"{wheel.name}#sha256={sha256(wheel.read_bytes())}"
            page.write(f'<a href="{link}" data-core-metadata="true">{wheel.name}</a>')
    with serve_folder(tmp_path) as site:
        use(index_url=f"{site.url}/simple")
        yield site


def downloaded(index):
    return sorted(path.split("/")[2] for path, _ in index.requests if path.endswith(".whl"))


def test_an_update_changes_and_downloads_only_what_is_asked(tmp_path, lock, toy, index):
    shutil.copy(toy.lock, tmp_path / "lock")
    assert "nccl 13.0.1 -> 14.0" in lock("--update", "lock", "--pin", "nccl==14.0").stdout
    before, after = (find_lock(p).architectures["x86_64"] for p in (toy.lock, tmp_path / "lock"))
    assert [name for name in before if before[name] != after[name]] == ["nccl"]
    assert downloaded(index) == ["nvidia-nccl-cu13"]


def test_an_update_remembers_the_frameworks(tmp_path, lock):
    lock("--for", "flame==1.0", "--out", "lock")
    said = " ".join(lock("--update=lock", "--pin=nccl==14.0", code=1).stderr.split())
    assert "you require flame==1.0" in said, said
    lock("--update", "lock", "--for", "flame==2.0")
    found = find_lock(tmp_path / "lock")
    assert found.requirements == ("flame==2.0",)
    assert found.components == ("cuda_cudart", "libcurand", "nccl")
    assert versions(tmp_path / "lock")["nccl"] == "14.0"


def test_a_cut_off_wheel_under_from_is_named_as_the_cause(tmp_path, toy, use):
    wheels = shutil.copytree(toy.wheels, tmp_path / "wheels")
    (wheel,) = wheels.glob("nvidia_nccl*")
    os.truncate(wheel, 100)
    use(no_index=1)
    words = ["--lock", toy.lock, "--components", "nccl", "--from", wheels, "--out", "sandbox"]
    done = cli("assemble", *words, check=False)
    assert done.returncode == 1 and f"{wheel}: is cut off" in done.stderr


def test_a_full_temporary_folder_is_named(tmp_path, lock, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fchmod", full)  # The last step of unpacking a file.
    said = lock("--for", "flame", "--out", "lock", code=1).stderr
    assert f"{tmp_path / 'tmp'}: the temporary folder is full" in said


def test_a_library_that_both_cudas_call_the_same_is_locked_once(tmp_path, lock):
    done = lock("--for", "flame", "--for", "boost", "--out", "lock")
    assert wheel_names(tmp_path / "lock", "nccl") == ["nvidia-nccl-cu13"]
    assert "nvidia-nccl-cu12@" in done.stdout.splitlines()[-1]


def test_cuda_12_is_locked_beside_cuda_13(tmp_path, lock):
    lock("--for", "flame", "--for", "ember", "--out", "lock")
    assert find_lock(tmp_path / "lock").version == "13.0"
    assert wheel_names(tmp_path / "lock", "cuda_cudart") == [CUDART, f"{CUDART}-cu12"]
    cli("assemble", "--lock", "lock", "--out", "sandbox")
    assert {"libcudart.so.12", "libcudart.so.13"} < {*os.listdir("sandbox/lib")}


@pytest.mark.parametrize(
    ("package", "version", "components"),
    [
        ("linker", "13.0", ("cuda_cudart", "libcurand")),
        ("namer", "12.9", ("cuda_cudart",)),
        ("chooser", "13.0", ("cuda_cudart",)),
    ],
)
def test_what_a_package_only_links_to_or_names_is_locked(
    tmp_path, lock, package, version, components
):
    lock("--for", package, "--out", "lock")
    found = find_lock(tmp_path / "lock")
    assert (found.version, found.components, found.headers) == (version, components, False)
    assert len(wheel_names(tmp_path / "lock", "cuda_cudart")) == 1


def test_a_package_that_compiles_at_run_time_gets_headers(tmp_path, lock):
    (tmp_path / "pylock.toml").write_text('packages = [{name = "cupy-cuda13x", version = "1.0"}]')
    lock("--requirements", "pylock.toml", "--out", "lock")
    found = find_lock(tmp_path / "lock")
    assert found.headers and {"cuda_cccl", "cuda_crt", "cuda_nvrtc"} < {*found.components}


@pytest.mark.parametrize(
    ("wanted", "has_the_extra"),
    [
        ("nvmath-python", True),
        ("nvmath-python cupy-cuda13x==1.0", True),
        ("cupy-cuda13x==2.0", False),
        ("nvmath-python[cu13] cupy-cuda13x==2.0", True),
    ],
)
def test_cupy_takes_only_bindings_from_nvmath(tmp_path, lock, wheels, use, wanted, has_the_extra):
    more, extra = tmp_path / "more", "nvidia-nccl-cu13==14.0; extra == 'cu13'"
    write_wheel(more, "nvmath-python", "1.0", {"nvmath.py": b""}, [extra], ["cu13"])
    write_wheel(more, "cupy-cuda13x", "2.0", {"cupy.py": b""}, ["nvmath-python"])
    for name in ("cuda-nvrtc", "cublas", "cufft", "cusolver"):
        library = shared_library(tmp_path / f"lib{name.removeprefix('cuda-')}.so.13")
        files = {f"nvidia/cu13/lib/{library.name}": library.read_bytes()}
        write_wheel(more, f"nvidia-{name}", "13.0.1", files)
    use(no_index=1, find_links=f"{wheels} {more}")
    lock(*(f"--for={each}" for each in wanted.split()), "--out=lock")
    assert ("nccl" in find_lock(tmp_path / "lock").components) == has_the_extra


def test_wheels_that_uv_is_told_to_exclude_are_locked(tmp_path, lock):
    excluded = ["nvidia-nccl-cu13", CUDART]
    (tmp_path / "pyproject.toml").write_text(f"[tool.uv]\nexclude-dependencies = {excluded}")
    lock("--for", "flame==2.0", "--out", "lock")
    assert versions(tmp_path / "lock")["nccl"] == "14.0"
    assert "cuda_cudart" in find_lock(tmp_path / "lock").components


def test_a_wheel_with_python_code_stays_in_the_install_line(tmp_path, lock, wheels, use):
    library = shared_library(tmp_path / "libnvcomp.so.5").read_bytes()
    files = {"nvidia/libnvcomp/lib64/libnvcomp.so.5": library, "nvidia/libnvcomp/__init__.py": b""}
    write_wheel(tmp_path / "more", "nvidia-libnvcomp-cu13", "5.0", files)
    use(no_index=1, find_links=f"{wheels} {tmp_path / 'more'}")
    command = lock("--for=flame", "--for=nvidia-libnvcomp-cu13", "--out=lock").stdout.splitlines()[
        -1
    ]
    assert "nvcomp" in find_lock(tmp_path / "lock").components
    assert "nvidia-libnvcomp-cu13@" in command and "nccl" not in command


def test_check_says_whether_an_update_would_change_the_lock(tmp_path, lock):
    lock("--for", "flame==1.0", "--out", "lock")
    before = (tmp_path / "lock").read_bytes()
    assert lock("--check=lock", "--for=flame==1.0").stdout == "lock is up to date.\n"
    assert lock("--check=lock").stdout == "lock is up to date.\n"
    done = cli("lock", "--check", "lock", "--for", "flame==2.0", code=1)
    assert "flame 2.0: needs nvidia-nccl-cu13==14.0, but lock has 13.0.1" in done.stderr
    assert (tmp_path / "lock").read_bytes() == before
    cli(*shlex.split(re.search("Run `gpu-sandbox (.*)`", done.stderr)[1]))
    lock("--check=lock", "--for=flame==2.0")


def test_another_python_is_used_with_a_warning(tmp_path, lock, wheels, use):
    other = 12 if sys.version_info.minor != 12 else 13
    wheel = write_wheel(tmp_path / "more", "picky", "1.0", {}, ["flame"])
    wheel.rename(str(wheel).replace("py3-none", f"cp3{other}-cp3{other}"))
    use(no_index=1, find_links=f"{wheels} {wheel.parent}")
    done = lock("--for", "picky", "--out", "lock")
    assert f"Using 3.{other}" in done.stderr and f"on Python 3.{other}" in done.stdout


def test_lock_and_assemble_need_only_uv(tmp_path, index, use, monkeypatch):
    """A `pip` that cannot be imported or found stands for a machine without one."""
    (tmp_path / "pip.py").write_text("raise SystemExit(1)")
    (tmp_path / "bin").mkdir()
    for tool in ("cc", "as", "ld"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    use()
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/simple")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    command = cli("lock", "--for", "flame", "--out", "lock").stdout.splitlines()[-1]
    assert re.fullmatch(r"uv pip install --no-deps flame@\S+ helper@\S+", command)
    assert "nvidia-curand" in downloaded(index)
    cli("assemble", "--lock", "lock", "--out", "sandbox")
    assert (tmp_path / "sandbox/lib/libcurand.so.10").is_file()


@pytest.fixture
def archives(tmp_path, toy):
    return write_archives(tmp_path, toy)


def test_archives_are_locked_and_assembled_from_a_server(tmp_path, lock, archives):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
    with serve_folder(archives, login="me:secret") as site:
        url = site.url.replace("//", "//me:secret@") + "/redistrib_13.0.2.json"
        lock(*PLUGIN, "--redistrib", url, "--components", "cuda_compiler,cuda_compat")
        assert "secret" not in (tmp_path / "lock").read_text()
        found = versions(tmp_path / "lock")
        taken = [name for name, version in found.items() if version == "13.0.7"]
        assert taken == ["cuda_compat", "cuda_compiler", "cuda_nvcc"]
        words = ["assemble", "--lock", "lock", "--components", "cuda_compat", "--out", "sandbox"]
        cli(*words, env=os.environ | {"NETRC": "netrc"})
    assert (tmp_path / "sandbox/lib/compat/libcuda.so.1").is_file()


def test_a_list_in_a_file_adds_what_no_wheel_has(tmp_path, lock, archives):
    lock("--for", "flame", "--redistrib", archives / "redistrib_13.0.2.json", "--out", "lock")
    found = find_lock(tmp_path / "lock")
    (package,) = found.architectures["x86_64"]["cuda_compat"]
    assert package.urls == ((archives / "cuda_compat/linux-x86_64" / package.file).as_uri(),)
    assert "cuda_compat" not in found.components and "cuda_nvcc" not in versions(tmp_path / "lock")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"release_date"', '"date"', "has no release_date"),
        ('"sha256"', '"sha"', "is not valid ('sha256' is missing)"),
        ('"13.0.2"', '"12.9.1"', "is for CUDA 12.9.1, but the other packages are for CUDA 13"),
        ("cuda13.", "cuda14.", "has nothing to add"),
        ("cuda_compat/", "absent/", "cannot be read"),
    ],
)
def test_a_bad_list_is_explained(lock, archives, old, new, message):
    path = archives / "redistrib_13.0.2.json"
    path.write_text(path.read_text().replace(old, new))
    assert message in lock("--for=flame", "--redistrib", path, "--out=lock", code=1).stderr
