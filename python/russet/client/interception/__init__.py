"""Wrappers on the classes of redis-py and valkey-py, which make connections follow `routes`.

They stay once they are put on, and pass every call through while no patch is in force. So a
connection changes sides when it is next used, on its user's own thread and event loop, and the
order in which patches, mocks and tracers are undone does not matter.
"""
