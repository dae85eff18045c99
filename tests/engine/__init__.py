"""Tests of the grower and its backends, through the public estimators."""
