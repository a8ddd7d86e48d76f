- id: maxent-check
  name: maxent check
  description: Solve maximum-entropy problems and test their `expect`.
  entry: maxent check
  language: python
  # The whole repository, not the changed files: a problem also breaks when a table that it reads changes,
  # and searching a folder skips the YAML that is something else.
  args: [.]
  pass_filenames: false
  # pre-commit does not count a deleted file as a change, so no pattern would catch a table that is gone.
  always_run: true

- id: maxent-validate
  name: maxent check --no-solve
  description: Validate maximum-entropy problems without solving them.
  entry: maxent check --no-solve
  language: python
  args: [.]
  pass_filenames: false
  always_run: true
