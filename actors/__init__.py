"""Thin Ray shells around the algorithms: they move data and decide nothing."""
