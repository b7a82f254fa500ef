"""The back ends on a card. Their kernels run the CPU's own steps, from `engine/cpu/`.

With a table, one thread lives a lifetime. With networks, one block of threads does. Each back end
keeps that of the CPU, for what its kernel does not cover and to check the card against.
"""
