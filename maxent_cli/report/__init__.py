"""Solutions as text, JSON, rows or pictures. A `Report` takes them one at a time, so a long run keeps none of them.

    report = JsonLines(sys.stdout.buffer, with_distribution=False)
    report.add(solution)  # {"version": 1, "file": "die.yaml", …}
    report.finish()

`text/` is for people and `plot/` draws. `json_lines.py`, `row_writer.py` and `ci.py` are for programs, and an
`OutputFile` is a report that appears whole or not at all.
"""
