"""Seeded trials of the code that reads a source. Each raises AssertionError for a fault."""
