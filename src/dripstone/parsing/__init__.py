"""Resumable JSON, and finding the answer in a reply. No I/O."""
