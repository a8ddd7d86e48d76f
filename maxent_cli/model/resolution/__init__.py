"""Parsed trees to resolved ones: each name gets its meaning, and each `for`, index and `sum(…)` is spelt out.

With a family `s`, a param `J` and a feature `m`,

    symbols.resolve(parse_expression("J * m + sum(s[i] for i in 1..2)"))

is the slot `J` times a reference to `m`, plus the columns `s[1]` and `s[2]`.
"""
