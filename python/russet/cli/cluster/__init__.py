"""`russet cluster`. It speaks only Redis's commands, so nodes may be russet, Redis or Valkey.

No command keeps notes. Each compares the cluster with what was asked for and does what is left,
so the way to go on after an interruption is to run it again.
"""
