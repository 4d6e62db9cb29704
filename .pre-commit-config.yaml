# The tools come from .venv, at the versions in requirements-dev.txt: run `make install` first.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: .venv/bin/ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: .venv/bin/ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: .venv/bin/mypy, language: system, files: ^verifier/, pass_filenames: false}
      - {id: layers, name: import-linter, entry: .venv/bin/lint-imports, language: system, files: ^verifier/, pass_filenames: false}
      - {id: schema, name: editor schema, entry: make schema, language: system, files: ^schemas/keys\.json$, pass_filenames: false}
      - {id: specs, name: verifier validate, entry: .venv/bin/verifier validate, language: system, files: ^specs/.*\.yaml$}
