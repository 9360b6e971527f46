"""The predictor thread, its routes and the dashboard."""
