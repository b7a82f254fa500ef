"""Compiling and running kernels on an NVIDIA GPU, which is here called a *card*.

Numba compiles a kernel's steps as it does for the CPU, as far as LLVM's intermediate form. LLVM
then makes PTX of that, and the card's driver makes machine code of the PTX. So the card runs the
very steps that the CPU runs, with their types, their roundings and the checks in users' code.
numba-cuda would compile them by rules of its own, which drop those checks and fuse products.

| File | Its job |
|---|---|
| `threads.py`, `fours.py`, `parcels.py` | what a kernel is written with |
| `kernels.py` | from a function to a `Program`, with a cache |
| `linking.py`, `heap.py`, `mathematics.py`, `ptx.py` | from a program to one module, and to PTX |
| `jobs.py` | putting arrays on a card, launching, and fetching them |
| `driver.py`, `simulator.py` | a real card, and one that the CPU imitates |
"""
