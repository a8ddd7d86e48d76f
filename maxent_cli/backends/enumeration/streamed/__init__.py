"""Enumeration on a table that does not fit in memory, a block of rows at a time.

`solve_streamed` takes a model whose support is `StreamedRows`, and gives a `StreamedAnswer` or a `Failure`.

- With only margins on `sex` and `region`, a billion rows *collapse* to a few dozen cells. Those are solved in memory.
- With `E[income] = 40000` nearly every row differs. The driver then solves a `StreamProblem`, in which each point of
  Newton's method is a pass over the table.

Either way the answer is a `RowFormula`, which gives the weights of any block of rows.
"""
