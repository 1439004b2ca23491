# The tools come from the "lint" extra, so that they are the ones that CI runs.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff, entry: ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy, language: system, files: ^src/, pass_filenames: false}
      - {id: layers, name: layers, entry: lint-imports, language: system, files: ^src/, pass_filenames: false}
