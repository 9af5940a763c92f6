"""The statistical methods, one folder for each question."""
