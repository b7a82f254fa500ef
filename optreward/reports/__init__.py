"""HTML pages that work offline, made from what a run folder holds."""
