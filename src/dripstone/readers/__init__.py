"""A reply as it arrives: as previews of one object, as validated items, or as text."""
