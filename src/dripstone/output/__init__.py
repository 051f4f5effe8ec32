"""Output types: their schemas, previews and validation. No I/O."""
