"""Which files `copy_to_directory` keeps and what it calls them. Touches no file."""

import functools
import posixpath
import re
from collections.abc import Mapping, Sequence

from gpu_sandbox.tree.glob import Globs


class Filters:
    """The rule's filters and renamings. `repository` is the one that holds the target."""

    def __init__(
        self,
        *,
        repository: str = "",
        include_external_repositories: Sequence[str] = (),
        include_srcs_packages: Sequence[str] = ("**",),
        exclude_srcs_packages: Sequence[str] = (),
        root_paths: Sequence[str] = (),
        include_srcs_patterns: Sequence[str] = ("**",),
        exclude_srcs_patterns: Sequence[str] = (),
        replace_prefixes: Mapping[str, str] | None = None,
    ) -> None:
        self._repository = repository
        self._repositories = Globs("include_external_repositories", include_external_repositories)
        self._packages = Globs("include_srcs_packages", include_srcs_packages)
        self._not_packages = Globs("exclude_srcs_packages", exclude_srcs_packages)
        self._roots = Globs("root_paths", root_paths)
        self._paths = Globs("include_srcs_patterns", include_srcs_patterns)
        self._not_paths = Globs("exclude_srcs_patterns", exclude_srcs_patterns)
        self._replacements = replace_prefixes or {}
        self._prefixes = Globs("replace_prefixes", self._replacements)
        # Many files share an owner or a folder.
        self.drops_owner = functools.cache(self._drops_owner)
        self._below_root = functools.cache(self._folder_below_root)

    def _drops_owner(self, repository: str, package: str) -> str | None:
        """The attribute that drops every file of this package, if one does."""
        if repository not in ("", self._repository):
            # A canonical name changes with the Bazel version and the root module; its end does not.
            short = re.split("[+~]", repository.rstrip("+~"))[-1]
            if not (self._repositories.match(repository) or self._repositories.match(short)):
                return self._repositories.name
        return _filter_that_drops(package, self._packages, self._not_packages)

    def rooted(self, path: str) -> str:
        """A path in a repository, less the longest root that it lies under."""
        folder, _, name = path.rpartition("/")
        return self._below_root(folder) + name

    def _folder_below_root(self, folder: str) -> str:
        parts = folder.split("/") if folder else []
        for count in range(len(parts), 0, -1):
            root = "/".join(parts[:count])
            if self._roots.match(root) or (count < len(parts) and self._roots.match(root + "/")):
                del parts[:count]
                break
        return "".join(part + "/" for part in parts)

    def drops_path(self, rooted: str) -> str | None:
        """The attribute that drops the file at this rooted path, if one does."""
        return _filter_that_drops(rooted, self._paths, self._not_paths)

    def renamed(self, rooted: str) -> str:
        """A rooted path after `replace_prefixes`, which may lead out of the directory."""
        found = self._prefixes.longest_prefix(rooted)
        if not found:
            return rooted
        length, pattern = found
        return posixpath.normpath("./" + self._replacements[pattern] + rooted[length:])


def _filter_that_drops(text: str, include: Globs, exclude: Globs) -> str | None:
    if not include.match(text):
        return include.name
    return exclude.name if exclude.match(text) else None
