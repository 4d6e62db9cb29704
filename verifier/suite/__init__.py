"""The audit of a test suite's own comparisons, for `pytest --verifier-audit`.

`watching` hears each call, `callers` finds its line, `usual` or `measuring` reads its values, and `tally` adds that to
the line's record. When the session ends, `cases` judges each line, with what `source` can tell of its author's intent.
"""
