"""YAML to a validated problem that remembers its positions."""
