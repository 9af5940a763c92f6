"""What tests share: null schemes, the Monte Carlo loop, the choice of route, multiple testing and tail bounds."""
