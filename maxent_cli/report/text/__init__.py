"""Reports for people. Each section is a function from a solution to lines."""
