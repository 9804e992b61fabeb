"""What all learners share.

- `objective` is what they minimise, on the scale that `scaling` chooses.
- `holdout` says which rows each model does not see, and `problem` holds all that for one fit.
- `say` keeps any one of those rows from deciding alone.
- `driver` advances a learner, judges it on those rows, and rewinds it to its best step.
- `chance` tells whether a gain on those rows is more than luck.
"""
