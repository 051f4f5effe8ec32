"""What has passed, what to ask for again, and merging the reply. No I/O."""
