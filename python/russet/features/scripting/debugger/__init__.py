"""The Lua debugger, as `redis-cli --ldb` speaks to it.

After SCRIPT DEBUG, a connection's next EVAL is a *session*. The connection is suspended, and what
it sends goes to the debugger. Each answer is an array of lines. The last of them ends with
`<endsession>`, the script's own reply follows, and the connection closes.
"""
