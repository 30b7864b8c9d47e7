"""The cc_import macro."""

load("@rules_cc//cc:cc_import.bzl", plain_cc_import = "cc_import")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("//rules/private:macros.bzl", "helper_attrs")
load(":patchelf.bzl", "EDIT_ATTRS", "patchelf")

visibility("//rules")

_IMPORT_ATTRS = [
    "alwayslink",
    "interface_library",
    "objects",
    "pic_objects",
    "pic_static_library",
    "static_library",
    "system_provided",
]

def _take(kwargs, names):
    given = {name: kwargs.pop(name, None) for name in names}
    return {name: value for name, value in given.items() if value}

def cc_import(name, shared_library = None, data = None, deps = None, **kwargs):
    """Imports a prebuilt library, with `patchelf`'s edits made to its shared form.

    Args:
      name: The target, a C++ library.
      shared_library: The shared library. It reaches dependents' runfiles, edited if need be.
      data: Files that reach dependents' runfiles.
      deps: C++ libraries that this one needs.
      **kwargs: Any edit of `patchelf`; the attributes of the standard `cc_import`; and those of
        `cc_library` that concern dependents, such as `defines` and `strip_include_prefix`.
    """
    helper = helper_attrs(kwargs)
    edits = _take(kwargs, EDIT_ATTRS)
    if edits:
        if not shared_library:
            fail("cc_import %r has %s, but no `shared_library` to edit." % (name, ", ".join(edits)))
        patchelf(name = name + ".patchelf", src = shared_library, **(edits | helper))
        shared_library = name + ".patchelf"
    if shared_library:
        # An alias, since a select() cannot stand inside the list below.
        native.alias(name = name + ".shared", actual = shared_library, **helper)

    plain_cc_import(
        name = name + ".cc_import",
        shared_library = shared_library,
        deps = deps,
        **(_take(kwargs, _IMPORT_ATTRS) | helper)
    )
    cc_library(
        name = name,
        data = (data or []) + ([name + ".shared"] if shared_library else []),
        deps = [name + ".cc_import"] + (deps or []),
        **kwargs
    )
