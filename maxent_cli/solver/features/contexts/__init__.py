"""Linear solves with the covariance of a conditional model, whose features are `Crossed`.

A column is a *value* that a context may have, such as a word, crossed with a *class* of outcome. So λ is a table Λ of
values × classes, and with X of contexts × values the scores are XΛ. Throughout, `weights` W and `shares` P are tables
of contexts × classes: p(x, y) and p(y | x). The covariance times a table T is then

    Xᵀ (W ∘ (S − rowsums(P ∘ S))),   where S = X T.

Adding one number to a value's multipliers in every class changes no p. That direction is the value's *shift*.
"""
