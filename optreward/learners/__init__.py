"""The learners. Each has a folder, with its `settings` and a program for each device."""
