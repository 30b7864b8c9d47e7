"""gpu-sandbox lock"""

import sys
from pathlib import Path

from gpu_sandbox.base.atomic import new_file
from gpu_sandbox.cli.common import parser_for
from gpu_sandbox.packages.lock import ARCHITECTURES
from gpu_sandbox.vendors.cuda.locking import make_lock


def main(argv: list[str]) -> int:
    parser = parser_for("lock")
    parser.add_argument("--plugin", required=True, help="the version of JAX's PJRT plugin")
    parser.add_argument("--cuda", default="13.0", help="13, 13.0 or 13.0.2 (default: %(default)s)")
    parser.add_argument(
        "--pin",
        action="append",
        default=[],
        help="a version of a component or wheel, such as cudnn==9.19.0.56; repeatable",
    )
    parser.add_argument(
        "--architecture", action="append", choices=ARCHITECTURES, help="repeatable (default: both)"
    )
    parser.add_argument("--out", required=True, type=Path, help="the lock to write")
    options = parser.parse_args(argv)
    with new_file(options.out) as stream:  # Opened first, so that a bad path fails at once.
        lock = make_lock(
            options.plugin,
            options.cuda,
            options.pin,
            list(dict.fromkeys(options.architecture or ARCHITECTURES)),
            lambda line: print(line, file=sys.stderr),
        )
        stream.write(lock.to_bytes())
    print(f"Wrote {options.out}: CUDA {lock.version}, plugin {options.plugin}")
    return 0
