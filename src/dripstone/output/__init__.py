"""What is known and checked about the type that the model is asked for. No I/O.

`output_type` is the way in, and `shapes` describes a type's JSON form for all the rest.

- Asking: `dialects` fits the schema to a provider, `sketch` outlines it for a small model, and
  `relaxed` loosens it for one part of a long source.
- Accepting: `conform` mends harmless differences of form, and `validation` runs Pydantic. `audit`,
  with `strays` and `misreadings`, finds what Pydantic would silently lose or misread.
- Showing: `preview` and `partial` give an unfinished answer, and `serialise` a finished one.
  `redact`, with `visibility`, `forms` and `user_code`, holds back what the type would hide.
"""
