"""The kinds of problem. Each is one file or folder here, which `registry` finds by its `KIND`."""
