"""Lists a project's files on simple package indexes, and in find-links folders and pages."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gpu_sandbox.packages import web


@dataclass(frozen=True)
class Sources:
    """Each is a URL or a path."""

    indexes: Sequence[str] = ()
    find_links: Sequence[str] = ()

    def on_disk(self) -> "Sources":
        """Those that are on this machine."""
        indexes, find_links = (
            [url for url in urls if url and web.local_path(url)]
            for urls in (self.indexes, self.find_links)
        )
        return Sources(indexes, find_links)

    def listings(self, project: str) -> Iterator[dict[str, str]]:
        """Each source's URLs by file name. A source is read only when the caller asks for it."""
        pages = (f"{index.rstrip('/')}/{project}/" for index in self.indexes)
        for url in [*self.find_links, *pages]:
            if path := web.local_path(url):
                path = path.absolute()
                if os.path.isdir(path):
                    yield {name: (path / name).as_uri() for name in os.listdir(path)}
                    path /= "index.html"
                if not os.path.isfile(path):
                    continue
                url = path.as_uri()
            try:
                found = web.links(*web.read(url))
            except web.NotFoundError:
                continue
            yield {name: web.with_login_of(link, url) for name, link in found.items()}

    def urls(self, project: str, file: str) -> Iterator[str]:
        """Where one file of a project is."""
        return (listing[file] for listing in self.listings(project) if file in listing)
