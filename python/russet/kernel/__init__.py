"""The engine, its connections and its gates. It imports no feature."""
