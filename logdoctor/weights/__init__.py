"""Opens saved weights and says which checkpoints are finite."""

from logdoctor.weights.check import CheckedSave, Progress, State, check_saves, last_finite, to_dict
from logdoctor.weights.find import Save, find_saves

__all__ = ["CheckedSave", "Progress", "Save", "State", "check_saves", "find_saves", "last_finite", "to_dict"]
