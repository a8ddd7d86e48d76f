"""What `import maxent_cli` offers: results that can be asked questions, and that give data frames.

    result = maxent_cli.solve({"support": {"x": "1..6"}, "constraints": ["E[x] = 4.8"]})
    result.query("P(x = 6)")  # 0.4213

`solving.py` turns Python's arguments into `Options`, and a `Result` (`result.py`) is a `Solution` with methods.
"""
