"""Corrects a rejected answer over several calls, without losing the values that were right.

A model that is told of an error often replies with only part of its answer, with the list in
another order, or with other values changed by accident. So a later reply never replaces the
rejected answer, which is called the *draft*. It is merged into it, under three rules:

1. A value that no error named stays as it is.
2. Leaving a value out does not delete it. The model has to withdraw it explicitly.
3. Where a reply could mean two things, nothing is guessed. The value becomes a *doubt*, and the
   model is asked whether to keep or withdraw it.

For example, the draft is `{"lines": [{"name": "tea", "qty": "two"}, {"name": "milk", "qty": 1}]}`
and the error is at `lines.0.qty`. The model may reply `{"lines.0.qty": 2}`, or give the whole
answer again, or give only the line for tea. In each case that one value becomes 2, milk stays, and
the whole is validated again.

`corrector` drives this, and is the place to start reading. The other modules serve its steps:

- Asking: `sites` turns errors into the places to ask for, and `requests` words the message and
  builds its schema. `passages` finds the text to quote for a list item. `inquiry` handles a *miss*,
  which is a value that was not found in the source.
- Merging: `merge` walks the draft beside the reply. `pairing` matches their list items, `intent`
  tells a correction from an accident, and `homes` settles *strays*, which are values under keys
  that the type does not have. `beginning` completes a draft whose JSON broke off.
- Data: `draft` has the records that are passed around, and `edits` changes JSON by path.

Nothing here does I/O. `run/loop` makes the calls.
"""
