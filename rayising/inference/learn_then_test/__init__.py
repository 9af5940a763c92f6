"""Learn-then-test, which serves both the independence and the identity test."""
