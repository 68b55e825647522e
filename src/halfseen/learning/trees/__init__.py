"""Regression trees on columns of small integer codes.

Every node asks whether a row's code lies in a range, and `partition` divides its rows.
The ranges come from one of two rules: `best_splits` scans every threshold, as a random forest
does, and `random_splits` takes the best of many random cuts, for `extra_trees`.
"""
