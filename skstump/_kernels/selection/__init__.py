"""Find the leaves of many rows at once, without walking: a row is one bit of a vector.

`plan` lists each tree's splits as choices. `index` tabulates which rows of a block reach each rank
of each column. `select` makes the choices from those tables. `lines` is what they share.
"""
