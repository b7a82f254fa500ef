"""Amounts that are known only roughly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Guess:
    """An amount of 0 or more, and the range in which it should lie."""

    likely: float
    low: float
    high: float

    @staticmethod
    def exactly(amount: float) -> "Guess":
        return Guess(amount, amount, amount)

    @staticmethod
    def within(factor: float, amount: float) -> "Guess":
        return Guess(amount, amount / factor, amount * factor)

    @staticmethod
    def up_to(amount: float, likely: float = 0) -> "Guess":
        return Guess(likely, 0, amount)

    def __add__(self, other: "Guess | float") -> "Guess":
        other = other if isinstance(other, Guess) else Guess.exactly(other)
        return Guess(self.likely + other.likely, self.low + other.low, self.high + other.high)

    def __mul__(self, other: "Guess | float") -> "Guess":
        other = other if isinstance(other, Guess) else Guess.exactly(other)
        return Guess(self.likely * other.likely, self.low * other.low, self.high * other.high)

    def at_most(self, limit: float | None) -> "Guess":
        if limit is None:
            return self
        return Guess(min(self.likely, limit), min(self.low, limit), min(self.high, limit))


NOTHING = Guess.exactly(0)
