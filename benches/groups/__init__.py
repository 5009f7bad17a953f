"""Each module here is a group: one table of the report.

The first line of its docstring is the table's title, and `measure(run)` yields the table's rows.
A group that sets `ON_REQUEST = True` runs only when it is named. One that sets `MODULE` to the
name of a library runs only if that is in the folder `REDIS_MODULES`.
"""
