"""Maximum-entropy distributions from problem files."""

__version__ = "0.1.0"
