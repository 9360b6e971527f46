"""The theme and the charts that the dashboard, the backtest report and notebooks share."""
