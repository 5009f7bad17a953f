"""From the binary log of MySQL or MariaDB to the keys that its changes make stale.

`events` frames the log, and `rows` and `statements` read single events. `foreign_keys` and
`programs` ask the server about changes that the log leaves out, and `changes` puts all that
together. `key_functions` turns changes into keys, and `sweeper` deals with those that give none.

Whatever is in doubt counts as changed. python-mysql-replication gives the decoders of JSON,
decimals and collations. Its stream reader is not used: it drops compressed events unseen, and one
column that it cannot decode fails a whole row.
"""
