"""Kalman filters, and the camera's motion."""
