"""Works out which components a choice brings, so that Bazel fetches only those.

Python decides again in spec/choice.py, and a test holds the two equal.
"""

visibility("//runtimes/cuda/private")

def default_components(table, offer):
    """The components that a sandbox holds unless the user lists others."""
    usual = [name for name, fields in table.items() if fields.get("default", True)]
    return offer["components"] or [name for name in usual if name in offer["available"]]

def unknown_component(table, name):
    """The message for a name that is not in `table`."""
    return "Unknown component %r. Available: %s." % (name, ", ".join(sorted(table)))

def _closure(table, names):
    chosen = {name: None for name in names}
    for _ in table:
        for name in chosen.keys():
            chosen.update([(each, None) for each in table[name].get("requires", []) if each in table])
    replaced = [table[name].get("replaces") for name in chosen]
    return sorted([name for name in chosen if name not in replaced])

def choose(table, offer, components, without, headers):
    """The components that a sandbox holds.

    Args:
      table: The fields of each component, by name.
      offer: A dict with the fields of `spec.choice.Offer`.
      components: Those asked for, or None for the default ones.
      without: Those to leave out.
      headers: Whether the sandbox is to hold headers.

    Returns:
      A struct of the sorted `names`, and an `error` that is empty if there is none.
    """
    for name in (components or []) + without:
        if name not in table:
            return struct(names = [], error = unknown_component(table, name))
    implicit = [name for name in table if table[name].get("implicit") and (name in offer["available"] or not offer["components"])]
    wanted = implicit + (default_components(table, offer) if components == None else components)
    names = _closure(table, [name for name in wanted if name not in without])
    if headers or offer["headers"]:
        included = [each for name in names for each in table[name].get("headers_require", [])]
        names = _closure(table, names + [each for each in included if each in offer["available"] and each not in without])
    for name in names:
        for needed in table[name].get("requires", []):
            if needed in without:
                return struct(names = [], error = "Cannot leave out {0}, because {1} needs it. Add {1} to `without`, or keep {0}.".format(needed, name))
    return struct(names = names, error = "" if names else "The sandbox would be empty. List at least one component, or leave fewer out.")
