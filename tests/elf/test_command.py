"""`gpu-sandbox patchelf`, mostly by giving the real patchelf the same command line."""

import re
import shutil

import pytest

from gpu_sandbox import elf
from gpu_sandbox.elf import hashes
from tests.elf.kit import PATCHELF, dynamic_strings, readelf, rewrite_segments
from tests.support import cli, compile_c, run, shared_library

PRINTS = [
    "--print-needed",
    "--print-execstack",
    "--print-rpath",
    "--print-soname",
    "--print-os-abi",
]
LOADER = "/a/loader/whose/name/is/longer/ld.so"


@pytest.fixture(scope="module")
def originals(built, tmp_path_factory):
    folder = tmp_path_factory.mktemp("command")
    shutil.copytree(built, folder, dirs_exist_ok=True)
    for name, cc in (("first", "gcc"), ("second", "gcc"), ("foreign", "aarch64-linux-gnu-gcc")):
        shared_library(folder / name / "libdep.so", cc=cc)
    dependency = folder / "first/libdep.so"
    path = ":".join(f"{folder}/{name}" for name in ("absent", "foreign", "first", "second"))
    flags = (f"-Wl,-rpath,{path}:$ORIGIN/lib", "-Wl,--disable-new-dtags")
    shared_library(folder / "librpath.so", "", dependency, "-lm", *flags)
    compile_c(folder / "fixed", "int main(void) {}", "-no-pie")
    compile_c(folder / "static", "void _start(void) {}", "-static", "-nostdlib")
    compile_c(folder / "object", "", "-c")
    shutil.copy(folder / "libplain.so", folder / "unstated.so")
    rewrite_segments(
        folder / "unstated.so", lambda found: [h for h in found if h.p_type != "PT_GNU_STACK"]
    )
    run("objcopy", "--only-keep-debug", folder / "librpath.so", folder / "debug")
    (folder / "value").write_text("/from/a/file")
    (folder / "map").write_text("answer reply\nabsent anything\n")
    (folder / "short-map").write_text("answer\n")
    (folder / "twice-map").write_text("answer a\nanswer b\n")
    return folder


def state(path):
    """What the edits can change, by readelf."""
    if not elf.is_elf(path) or elf.read(path).kind == "debug":
        return None
    text = readelf(path, "--file-header", "--segments", "--dynamic", "--dyn-syms")
    patterns = (
        r"\(NEEDED\).*",
        r"\(SONAME\).*",
        r"\(R(?:UN)?PATH\).*",
        r"OS/ABI.*|interpreter: .*",
        r"GNU_STACK.* (RWE?) ",
        r"NODEFLIB",
        r"\(DEBUG\)",
    )
    names = sorted(re.findall(r"DEFAULT +\w+ (\S+)", text))
    return [re.findall(pattern, text) for pattern in patterns], names


@pytest.mark.parametrize(
    "line",
    [
        f"{' '.join(PRINTS)} libplain.so librpath.so fixed unstated.so",
        "--print-soname --print-interpreter program fixed",
        "--print-interpreter program libplain.so fixed",
        "--print-os-abi --print-soname --print-execstack static",
        "--print-rpath --print-os-abi --print-execstack debug",
        "--print-interpreter debug",
        "--add-needed a.so debug",
        "--output /dev/null --set-rpath /a libplain.so",
        "--print-rpath static",
        "--print-needed static",
        "--print-needed object",
        "--print-needed map",
        "--print-needed absent",
        "libplain.so",
        "--set-rpath /a:/b --print-rpath librpath.so libplain.so",
        "librpath.so --force-rpath --set-rpath /first --set-rpath /last",
        "--set-rpath @value libplain.so",
        "--set-rpath @absent libplain.so",
        "--set-rpath --print-rpath libplain.so",
        "--add-rpath /more librpath.so program",
        "--force-rpath librpath.so",
        "--remove-rpath --set-rpath /a librpath.so libplain.so",
        "--shrink-rpath librpath.so libplain.so",
        "--shrink-rpath --remove-needed libdep.so --force-rpath librpath.so",
        "--shrink-rpath --allowed-rpath-prefixes /nowhere:{folder}/sec librpath.so",
        "--set-rpath /a --add-rpath /b libplain.so",
        "--add-needed z.so --add-needed @value --add-needed a.so --print-needed program",
        "--add-needed libdep.so --replace-needed libdep.so libnew.so librpath.so",
        "--remove-needed libm.so.6 --remove-needed absent librpath.so",
        "--replace-needed libm.so.6 libdep.so --replace-needed libdep.so libm.so.6 librpath.so",
        "libplain.so --replace-needed libc.so.6",
        "--set-soname new.so --print-soname libplain.so program fixed",
        f"--set-interpreter {LOADER} program fixed",
        f"--interpreter {LOADER} --page-size 65536 --no-sort --no-clobber-old-sections program",
        f"--set-interpreter {LOADER} libplain.so",
        "--set-os-abi FreeBSD libplain.so static",
        "--set-os-abi plan9 libplain.so",
        "--set-execstack libplain.so unstated.so static",
        "--set-execstack --clear-execstack unstated.so",
        "--set-execstack --print-execstack libplain.so",
        "--no-default-lib --add-debug-tag libplain.so program",
        "--clear-symbol-version atoi libplain.so",
        "--rename-dynamic-symbols map libplain.so",
        "--rename-dynamic-symbols short-map libplain.so",
        "--rename-dynamic-symbols twice-map libplain.so",
        "--output out --set-soname new.so libplain.so",
        "--output out libplain.so",
        "--output out libplain.so program",
        "--page-size 0 libplain.so",
        "--page-size big libplain.so",
        "--no-such-flag libplain.so",
        "--set-rpath /a",
        "",
    ],
)
def test_same_output_status_and_result_as_patchelf(line, originals, tmp_path, command, monkeypatch):
    words, results = line.format(folder=originals).split(), []
    for name in ("theirs", "ours"):
        monkeypatch.chdir(shutil.copytree(originals, tmp_path / name))
        done = command(*words) if name == "ours" else run(PATCHELF, *words, check=False)
        assert bool(done.stderr) == bool(done.returncode)
        results.append((done.returncode, done.stdout, [state(word) for word in words]))
    assert results[1] == results[0]


@pytest.mark.parametrize("flags", ["--shrink-rpath", "--set-rpath /a", "--clear-execstack"])
def test_a_debug_only_file_is_passed_over(flags, originals, command, tmp_path):
    done = command(*flags.split(), "-o", tmp_path / "out", originals / "debug")
    assert (done.returncode, "warning: it holds only debug information" in done.stderr) == (0, True)
    assert (tmp_path / "out").read_bytes() == (originals / "debug").read_bytes()


def test_every_flag_of_patchelf_is_offered_or_explained(command, library):
    theirs = set(re.findall(r"\[(--[\w-]+)", run(PATCHELF, "--help").stderr))
    assert theirs - set(command("--help").stdout.split()) == {"--build-resolution-cache"}
    done = command("--build-resolution-cache", library)
    assert (done.returncode, "not supported" in done.stderr) == (1, True)


def test_the_version_reads_as_patchelfs():
    assert re.match(r"patchelf 0\.19 ", cli("patchelf", "--version").stdout)


def test_dry_run_describes_and_writes_nothing(command, library, tmp_path):
    before = library.read_bytes()
    flags = ("--set-soname", "new.so", "--clear-symbol-version", "atoi", library)
    lines = command("--dry-run", "--output", tmp_path / "out", *flags).stdout.splitlines()
    assert lines[:2] == [
        f"{library}: soname: libplain.so -> new.so",
        f"{library}: loses its version: atoi",
    ]
    assert (library.read_bytes(), list(tmp_path.iterdir())) == (before, [library])
    assert command("--debug", *flags).stderr.splitlines() == lines
    assert command("--dry-run", *flags).stdout == f"{library}: nothing changes\n"


def test_a_failed_check_keeps_the_original(command, library, tmp_path, monkeypatch):
    before = library.read_bytes()
    (tmp_path / "map").write_text("answer reply")
    flags = ("--check", "--rename-dynamic-symbols", tmp_path / "map", "--add-rpath", "/a", library)
    with monkeypatch.context() as patch:
        patch.setattr(hashes, "gnu_hash", len)
        assert "does not lead to reply" in command(*flags).stderr
    assert (library.read_bytes(), len(list(tmp_path.iterdir()))) == (before, 2)
    assert command(*flags).returncode == 0
    assert dynamic_strings(library, "RUNPATH") == ["/a"]


@pytest.mark.parametrize(
    "data",
    [
        b"answer reply\r\nother second\r\n",
        b"\xef\xbb\xbfanswer\treply\n\n  \n\tother   second  ",
        "answer\u00a0reply\rother second\r".encode("utf-16"),
        "\u200eanswer\u2060 re\u00adply\nother second".encode(),
        b"# old new\nanswer reply # why\nother second\n\x1a",
    ],
)
def test_a_rename_map_as_people_type_it(data, command, library, tmp_path, call):
    (tmp_path / "map").write_bytes(data)
    assert command("--rename-dynamic-symbols", tmp_path / "map", library).returncode == 0
    assert call(library, "reply", "second") == ["42", "7"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nanswer -> reply", "line 2 has 3 words"),
        ("answer,reply", "line 1 has no new name"),
        ("answer, reply", "line 1 has quotes or punctuation"),
        ('"answer" "reply"', "line 1 has quotes or punctuation"),
        ("\u201canswer\u201d \u201creply\u201d", "line 1 has quotes or punctuation"),
        ("answer \u2018reply\u2019", "line 1 has quotes or punctuation"),
        ("`answer` `reply`", "line 1 has quotes or punctuation"),
        ("<answer> <reply>", "line 1 has quotes or punctuation"),
        ("answer\uff0c reply", "line 1 has quotes or punctuation"),
        ("answer() reply()", "line 1 has quotes or punctuation"),
        ("atoi@GLIBC_2.2.5 mine", "line 1 names a version"),
    ],
)
def test_a_bad_rename_map_names_the_line(text, words, command, library, tmp_path):
    (tmp_path / "map").write_text(text)
    done = command("--rename-dynamic-symbols", tmp_path / "map", library)
    assert (done.returncode, f"map: {words}" in done.stderr) == (1, True)


def test_a_value_from_a_file_is_its_one_line(command, library, tmp_path):
    (tmp_path / "value").write_bytes(b"\xef\xbb\xbf/a b:/c\r\n\r\n")
    command("--set-rpath", f"@{tmp_path}/value", library)
    assert dynamic_strings(library, "RUNPATH") == ["/a b:/c"]
    command("--add-needed", "libold.so", library)
    command("--replace-needed", "libold.so", f"@{tmp_path}/value", library)
    assert dynamic_strings(library, "NEEDED")[0] == "/a b:/c"
    for text, words in (("/a\n/b\n", "line 2 is a second value"), ('"/a"', "has quotes around")):
        (tmp_path / "value").write_text(text)
        done = command("--set-rpath", f"@{tmp_path}/value", library)
        assert (done.returncode, words in done.stderr) == (1, True)
