"""What an answer says: entropy, queries, notes. It never asks which back end gave the answer."""
