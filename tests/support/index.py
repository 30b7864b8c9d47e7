"""A package index on loopback, and the environment that makes pip use nothing else."""

import contextlib
import http.server
import os
import threading
from dataclasses import dataclass, field


def pip_env(**settings):
    """The environment with no pip configuration but `settings`, such as `no_index="1"`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    env |= {"PIP_CONFIG_FILE": os.devnull, "PIP_RETRIES": "0", "PIP_NO_CACHE_DIR": "1"}
    return env | {f"PIP_{name.upper()}": str(value) for name, value in settings.items()}


@dataclass
class Index:
    """`fault` is "", "cut" (stop halfway through a file) or "flip" (change a byte)."""

    url: str = ""
    fault: str = ""
    downloads: list = field(default_factory=list)


@contextlib.contextmanager
def serve(folder):
    """Serve the files of `folder` at /files/NAME, and list them under /simple/PROJECT/."""
    index = Index()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            kind, name = self.path.strip("/").split("/")
            if kind == "simple":
                found = folder.glob(name.replace("-", "_") + "-*")
                links = "".join(f'<a href="../../files/{p.name}">{p.name}</a>' for p in found)
                self.answer(
                    f"<!DOCTYPE html><html><body>{links}</body></html>".encode(), "text/html"
                )
            elif (folder / name).is_file():
                index.downloads.append(name)
                data = (folder / name).read_bytes()
                data = data[:-1] + b"!" if index.fault == "flip" else data
                self.answer(data, "application/octet-stream", index.fault == "cut")
            else:
                self.send_error(404)

        def answer(self, data, kind, cut=False):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data[: len(data) // 2] if cut else data)

        def log_message(self, *arguments):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        index.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()
