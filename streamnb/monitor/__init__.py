"""What is measured of a run: its metrics, its alerts and its backtest."""
