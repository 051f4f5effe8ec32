"""A run: model calls, tool rounds, corrections and cancellation."""
