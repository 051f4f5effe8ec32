"""Finds each value of an answer in its source, in whatever spelling it has there."""
