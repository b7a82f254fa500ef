"""The back end that steps learners with tables side by side, in the lanes of vectors."""
