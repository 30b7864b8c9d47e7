"""Finds the directory of a target that is given as a sandbox."""

load("//rules/private:providers.bzl", "SandboxInfo")

visibility("private")

def sandbox_directory(target):
    """The File of the sandbox, which a sandbox rule or `copy_to_directory` made.

    Args:
      target: The value of a label attribute.

    Returns:
      A File that is a directory.
    """
    if SandboxInfo in target:
        return target[SandboxInfo].directory
    files = target[DefaultInfo].files.to_list()
    if len(files) != 1 or not (files[0].is_directory or files[0].is_source):
        fail("{} is not one directory. Name a sandbox or a copy_to_directory target.".format(target.label))
    return files[0]
