"""Promise 12: each value of an answer is found in its source, in whatever spelling it has there.

`claims` lists the values that need evidence. `corpus` finds every place that spells one, with the
help of `texts`, `numbers` and `dates`. `placing` picks the place that belongs to its record.
A value with no place is a miss, and the model is asked for the words that give it: `quoted`
says what those words make of the value. `examiner` puts these steps together.
"""
