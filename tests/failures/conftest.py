from builder.running import analyze, save  # noqa: F401
