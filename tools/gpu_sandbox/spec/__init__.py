"""Components, locks, and a user's choice among them. Nothing here reads a sandbox."""
