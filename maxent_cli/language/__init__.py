"""The expression language: text to trees, and trees to arrays. It knows nothing of problems or tables.

tree = parse_expression(Source("2 * x + 1", position))
uses(tree).columns      # x
numbers(tree, scope)     # an array, with x's values from the scope
write(tree)              # "2 * x + 1"
"""
