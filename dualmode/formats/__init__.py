"""Saved models: finding, reading and writing them in each format. Internal."""
