"""Output types: their schemas, previews, validation and repair. No I/O."""
