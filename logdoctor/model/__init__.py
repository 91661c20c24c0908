"""The types that the stages hand each other."""
