"""The settings of ports and of TLS, which several packages read."""
