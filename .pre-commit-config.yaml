# The tools come from the checkout's .venv, so their versions are those in pyproject.toml:
#   .venv/bin/pip install -e ".[test,lint]" && .venv/bin/pre-commit install
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy --strict
        language: system
        files: ^(logdoctor|parsers)/.*\.py$
        pass_filenames: false
      - id: lint-imports
        name: direction of imports
        entry: .venv/bin/lint-imports
        language: system
        files: ^(logdoctor|parsers)/.*\.py$
        pass_filenames: false
