"""A store in a program that does all it can to get in the way, held against a model.

`python -m tests.store.hostile --minutes 60` runs it at length.
"""
