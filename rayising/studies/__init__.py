"""Job files, Monte Carlo power studies, run folders and reports."""
