"""`c`: a function in a C or C++ file or a shared library, called under guard."""

from functools import partial

from verifier.sources.kinds import SourceKind, deferred
from verifier.sources.kinds._calls import about_compiled_call

KIND = SourceKind(
    launcher=deferred("verifier.live.c:prepare"),
    names_a_file=True,
    objections=partial(about_compiled_call, "c"),
    stays_on_host=lambda _: True,
)
