"""What the sandbox rules tell each other."""

visibility(["//rules/private/files", "//rules/private/kernels", "//rules/private/sandbox", "//runtimes/cuda/private", "//tests/rules/shipping"])

SandboxInfo = provider(
    doc = "An assembled sandbox.",
    fields = {
        "components": "The names of the components in its manifest, in the order that their layers stack.",
        "directory": "The File of its directory.",
        "driver": "The oldest driver that it must run on, or nothing.",
        "gpus": "The GPUs that it must run on.",
    },
)

ComponentInfo = provider(
    doc = "Files that go into a sandbox together.",
    fields = {
        "files": "Path in the sandbox, to a struct of its `file`, its `role` and the ELF `edits` made to it.",
        "index": "The File that gives its version, its packages and its files' hashes, or None.",
        "name": "Its name in the manifest.",
    },
)

ElfEditsInfo = provider(
    doc = "The edits that a `patchelf` target made.",
    fields = {"edits": "A dict with fields of gpu_sandbox.elf.Edits."},
)

PlacementsInfo = provider(
    doc = "Tells `copy_to_directory` that an action has decided where a target's files go.",
    fields = {"file": "The File of a JSON object: each path in the directory, to the file that goes there."},
)
