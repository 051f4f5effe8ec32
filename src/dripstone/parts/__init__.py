"""Promise 13: a long source is read in parts, and no record is lost or doubled.

`cutting` makes parts that overlap, so that a record at a cut is whole in one of them, and `outline`
adds the headings that each needs. `reading` gets a *draft* for each part, which is placed but not
yet validated, since a record at its edge may be only half there. `joining` knows a record that two
parts saw by its place, and `skipped` finds rows that none gave. Only then is anything validated:
item by item in `lists`, or as one value in `objects`.
"""
