"""Turns a choice into a plan, and the plan into a directory."""
