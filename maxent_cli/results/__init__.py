"""What an answer says: its figures, queries, errors and notes. It never asks which back end gave the answer.

    solution = summarised(Solution(None), answer)
    solution.entropy.bits, solution.queries["six"].value  # data
    solution.distribution  # costly, so it is fetched from the answer only now

`solution.py` has the types, and `summary.py` puts one together from the other modules' parts.
"""
