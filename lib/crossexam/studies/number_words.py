"""Small counts as they read in a finding's sentence."""

_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def spelled(n: int) -> str:
    return _WORDS[n] if n < len(_WORDS) else str(n)
