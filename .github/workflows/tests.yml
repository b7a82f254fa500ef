name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # As root, since the tests make networks and a SLURM cluster of their own.
      - run: sudo env "PATH=$PATH" .ci/run

  laptops:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-14, windows-2022]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # The stored results, and all that touches processes, files and the command line.
      - run: >-
          python run.py test tests/release tests/trainers tests/runs tests/cli tests/core
          tests/api/test_sweeping.py
