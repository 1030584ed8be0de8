"""One capture, read in parts side by side. docs/parts.md gives the method and the reasons."""
