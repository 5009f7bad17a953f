"""Each module here is a group: one table of the report.

The first line of its docstring is the table's title, and `measure(run)` yields the table's rows.
A group that sets `ON_REQUEST = True` runs only when it is named.
"""
