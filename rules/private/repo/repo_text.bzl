"""Text that is not ASCII, in a repository rule.

Bazel holds paths and Starlark strings as UTF-8 bytes. Bazel 7 has two exceptions: it decodes the
strings of MODULE.bazel, and by default it encodes what a rule writes a second time.
"""

visibility(["//rules/private/python", "//runtimes/cuda/private", "//runtimes/rocm/private"])

_PLAIN_IN_URL = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._~+-"

def from_tag(rctx, value):
    """A value from a MODULE.bazel tag, with its strings as bytes.

    Args:
      rctx: The repository context.
      value: A string, or a list of them.

    Returns:
      The same text, fit for paths and for `write_file`.
    """
    rctx.file(".tag", json.encode(value))
    text = rctx.read(".tag")
    rctx.delete(".tag")
    return json.decode(text)

def write_file(rctx, path, text):
    """Writes `text` byte for byte."""
    rctx.file(path, text, executable = False, legacy_utf8 = False)

def _escaped(byte):
    code = hash(byte)  # Starlark has no ord, but defines the hash of one character as its code.
    return "%%%X%X" % (code // 16, code % 16)

def file_url(path):
    """Spells a local file, given by its absolute path, for Bazel's downloader."""
    return "file://" + "".join([byte if byte in _PLAIN_IN_URL else _escaped(byte) for byte in str(path).elems()])
