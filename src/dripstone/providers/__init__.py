"""Where requests go: the vendor table, HTTP, and the embedded model."""
