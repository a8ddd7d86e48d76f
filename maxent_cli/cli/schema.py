"""`maxent schema`."""


def schema() -> int:
    """Print the JSON Schema of problem files, for editors.

    \b
    Example:
      maxent schema > maxent.schema.json

    \b
    Then start a problem file with this line, for help and checks as you type:
      # yaml-language-server: $schema=maxent.schema.json
    """
    import json

    from maxent_cli.problem.schema import json_schema

    print(json.dumps(json_schema(), indent=2, ensure_ascii=False))
    return 0
