"""Checks how capabilities are read. A mismatch fails the test, and not the build."""

load("//runtimes/cuda/private:capability_names.bzl", "default_capabilities", "parse")

def _read(text, cuda = "13.0"):
    parsed = parse([text], cuda)
    return parsed.error.partition(" Choose")[0] or " ".join(parsed.capabilities + ["|"] + parsed.ptx)

_CASES = [
    (_read("8.6"), "8.6 | 8.6"),
    (_read("86"), "8.6 | 8.6"),
    (_read("sm_86"), "8.6 | 8.6"),
    (_read(" SM_90A,\t10.0f;\r\n100 ;"), "9.0a 10.0 10.0f | 9.0a"),
    (_read("8.0;9.0+PTX"), "8.0 9.0 | 9.0"),
    (_read("8.0-real"), "8.0 |"),
    (_read("80-REAL 86 90"), "8.0 8.6 9.0 | 8.6"),
    (_read("120 compute_75 12.0"), "7.5 12.0 | 7.5"),
    (_read("Hopper Ampere+ptx"), "8.0 8.6 8.8 9.0 | 8.8"),
    (_read("compute_80:sm_80,sm_86;lto_90"), "8.0 8.6 9.0 | 8.0"),
    ((parse(["LTO_90"], "13.0").lto, parse(["sm_90"], "13.0").lto), (True, False)),
    (_read("7.0"), "CUDA 13.0 cannot build 7.0 (Volta)."),
    (_read("volta"), "CUDA 13.0 cannot build volta (Volta)."),
    (_read("7.0 10.1", "12.9"), "7.0 10.1 | 7.0"),
    (_read("sm_110", "12.9"), "CUDA 12.9 cannot build sm_110 (Blackwell)."),
    (_read("10.0f", "12.8"), "CUDA 12.8 cannot build 10.0f (Blackwell)."),
    (_read("10.7", "13.10"), "10.7 | 10.7"),
    (_read("8.6a 9.0f"), 'Unknown compute capability "8.6a". Unknown compute capability "9.0f".'),
    (_read("9"), 'Unknown compute capability "9".'),
    (_read("+PTX"), 'Unknown compute capability "+PTX".'),
    (" ".join(default_capabilities("13.0")), "7.5 8.0 8.6 8.8 8.9 9.0 10.0 10.3 12.0 12.1"),
    (" ".join(default_capabilities("12.9")), "5.0 5.2 6.0 6.1 7.0 7.5 8.0 8.6 8.9 9.0 10.0 10.3 12.0 12.1"),
]

def _names_test_impl(ctx):
    wrong = ["got %r, expected %r" % case for case in _CASES if case[0] != case[1]]
    return [AnalysisTestResultInfo(success = not wrong, message = "\n".join(wrong + [str(ctx.label)]))]

names_test = rule(implementation = _names_test_impl, analysis_test = True)
