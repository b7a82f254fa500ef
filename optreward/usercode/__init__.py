"""What a run's results depend on besides its spec: the files and packages that users' code uses."""
