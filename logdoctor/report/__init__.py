"""The finished, redacted report, which every output is made from."""
