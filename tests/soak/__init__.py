"""Random problems, judged by code that shares nothing with the product."""
