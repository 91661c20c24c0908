"""Finds many runs, diagnoses them side by side, and says what their failures share."""
