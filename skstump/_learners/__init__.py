"""What grows the terms of a model. A learner takes typed settings, and never an estimator.

    derived            the features of dates and free text, which come before any other learner
    forest             bagged trees
    iterated_bagging   forests that correct each other
    stumps, bins       boosted stumps, as they are and within limits on their cuts
    pairs              two-way tables
    booster            those three in turn
    sums               what lets trees split on sums of columns
    boosted_trees      gradient boosting of shallow trees
    wild_targets       what keeps a typing error in y from deciding a fit
    blend              a weighted sum of the others, each a `member`
    survival           a forest or a booster for the time to an event
    imputation         a forest for each column, to fill its gaps

Others use a learner only through the names in its `__init__.py`.
"""
