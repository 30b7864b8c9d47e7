"""Works out which components a choice brings."""

load("//runtimes/cuda:components.bzl", "COMPONENTS")

def component_data(name):
    """A component's fields, with those that it inherits from the one it replaces."""
    return COMPONENTS.get(COMPONENTS[name].get("replaces"), {}) | COMPONENTS[name]

def manifest_name(name):
    """What a manifest calls a component."""
    return COMPONENTS[name].get("replaces", name)

def check_name(name):
    """Fails unless `name` is a component."""
    if name not in COMPONENTS:
        fail("\n%r is no CUDA component. Choose from %s." % (name, ", ".join(COMPONENTS)))

def closure(names, without):
    """The components that a sandbox holds.

    Args:
      names: Those asked for.
      without: Those to leave out.

    Returns:
      Sorted names: those asked for with all they require, less any that another replaces.
    """
    for name in names + without:
        check_name(name)
    chosen = {name: None for name in names if name not in without}
    for _ in COMPONENTS:
        for name in chosen.keys():
            for required in COMPONENTS[name].get("requires", []):
                if required in without:
                    fail("\n%s cannot be left out: %s needs it. Leave both out, or neither." % (required, name))
                chosen[required] = None
    replaced = [COMPONENTS[name].get("replaces") for name in chosen]
    return sorted([name for name in chosen if name not in replaced])
