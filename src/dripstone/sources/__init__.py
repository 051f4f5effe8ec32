"""Files as plain text that knows its pages and tables. Each format is imported on first use."""
