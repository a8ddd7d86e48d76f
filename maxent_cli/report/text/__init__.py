"""Reports for people. Each section is a function that writes part of a solution on a `Page`.

    page = Page(width=80)
    write_solution(page, solution, solution.distribution)
    page.lines  # ["A die that averages 4.8", "solved · 6 outcomes · 1 constraint · 5 Newton steps", "", …]

A `Screen` then shows the lines, in colour if it is a terminal.
"""
