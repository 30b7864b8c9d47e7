"""What the sandbox rules tell each other."""

SandboxInfo = provider(
    doc = "An assembled sandbox.",
    fields = {
        "components": "The names of the components in its manifest, sorted.",
        "directory": "The File of its directory.",
    },
)

ComponentInfo = provider(
    doc = "Files that go into a sandbox together.",
    fields = {
        "edits": "Path in the sandbox to the ELF edits that were made to that file.",
        "files": "Role (runtime, tool, header or license) to a dict from path in the sandbox to File.",
        "index": "The File that lists its packages and its files' hashes, or None.",
        "license": "An SPDX expression.",
        "name": "Its name in the manifest.",
        "version": "Its version.",
    },
)

ElfEditsInfo = provider(
    doc = "The edits that a `patchelf` target made.",
    fields = {"edits": "A dict with fields of gpu_sandbox.elf.Edits."},
)
