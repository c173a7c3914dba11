"""The `.dualmode` format. `docs/file-format.md` describes it."""
