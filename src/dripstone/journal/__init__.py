"""Accepted results on disk: the store, its keys and its records."""
