"""The estimators: their parameters, the stages of their fits, and their documented attributes.

A fit leaves two records. `fitted_` is the `Model`, through which the `heads` predict. `history_`
is what a family remembers of its training, such as its results `out_of_bag`.
"""
