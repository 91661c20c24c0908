"""Tells names that a person made up from strings that a machine drew at random."""

import re

_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_PRONOUNCEABLE = r"(?=...)(?:[^aeiouy]{0,2}[aeiouy]{1,2}+[^aeiouy]{0,2}){1,6}[hst]?"
_LONGEST_WORD = 20
_SHARE_IN_WORDS = 0.6
"""A name has most of its letters in words, and a random string about a quarter."""
_CHARACTERS_PER_PIECE = 2.4
"""A random string changes between capitals, small letters and digits about every second character."""


def words_of(name: str) -> list[str]:
    """Returns the words of a name in lower case, however they are joined: `hfToken2` gives `hf` and `token`."""
    return [word.lower() for word in re.findall(_WORD, name)]


def looks_random(text: str) -> bool:
    """Returns whether too little of the text can be read as words. `Llama2ChatLoraRun3` can."""
    words, pieces = words_of(text), re.findall(rf"{_WORD}|\d+", text)
    is_choppy = sum(map(len, pieces)) < _CHARACTERS_PER_PIECE * len(pieces)
    if words and (is_choppy or re.fullmatch("[0-9a-f]{16,}", text)):
        return True
    readable = [word for word in words if len(word) <= _LONGEST_WORD and re.fullmatch(_PRONOUNCEABLE, word)]
    return sum(map(len, readable)) < _SHARE_IN_WORDS * sum(map(len, words))
