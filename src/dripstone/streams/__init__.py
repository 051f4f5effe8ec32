"""Work in a background task, and the bounded queue through which its events are read."""
