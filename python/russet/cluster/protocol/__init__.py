"""The protocol as a state machine with no socket, file or clock. `machine` is the way in."""
