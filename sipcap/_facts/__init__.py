"""What the engine saw, before any definition is applied."""
