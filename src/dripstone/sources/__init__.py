"""Files as plain text that knows its pages and tables.

`source.Source` is the way in. It hands its bytes to `file.File`, which asks `formats` what they are
and imports that format's module on first use. Each of those yields `content.Page`s. `reading` joins
the pages into the one text that the model gets, and to which every `Span`'s offsets refer.

Files may be hostile, so whatever can expand (archives, merged cells, attachments) is counted
against a limit before it is built.
"""
