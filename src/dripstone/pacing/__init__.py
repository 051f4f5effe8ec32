"""The pace and the budget that concurrent runs share: those of a batch, or of one long source."""
