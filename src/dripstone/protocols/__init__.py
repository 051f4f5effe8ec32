"""Requests and replies in each wire protocol. No I/O."""
