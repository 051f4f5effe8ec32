"""Many prompts through one agent: concurrency, pacing and the journal."""
