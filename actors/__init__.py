"""Thin Ray shells around the algorithms: they move data and decide nothing.

The driver imports each of these modules, so what only the actor needs (Numba, above all) is imported
when the actor starts.
"""
