"""The pictures of `--plot`, drawn with matplotlib, which is imported only when one is wanted.

    with picture(stream, "png", "A die") as figure:
        draw_solution(figure, solution)  # bars against the prior

`distribution.py` draws p itself, `fit.py` what the constraints did, `sweep.py` curves against a param, and
`choice.py` says which of them suits a solution.
"""
