"""Reward machines (Toro Icarte, Klassen, Valenzano and McIlraith 2022): files and arrays."""
