"""The old names of `model.sandbox`, until their last users have moved."""

from gpu_sandbox.model.sandbox import Sandbox, by_component

Inventory = take = Sandbox
__all__ = ["Inventory", "by_component", "take"]
