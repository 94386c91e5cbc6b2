"""Units of which some are held still."""

from torch import Generator, Tensor

from .base import Units


class Clamped(Units):
    """`units`, held at `values` wherever `known` is true."""

    def __init__(self, units: Units, values: Tensor, known: Tensor) -> None:
        super().__init__(*units.shape)
        self.units, self.values, self.known = units, values, known

    @property
    def work(self) -> int:
        return self.units.work

    def mean(self, field: Tensor) -> Tensor:
        return self.values.where(self.known, self.units.mean(field))

    def sample(self, field: Tensor, rng: Generator) -> Tensor:
        return self.values.where(self.known, self.units.sample(field, rng))

    def statistic(self, x: Tensor) -> Tensor:
        return self.units.statistic(x)

    def mean_statistic(self, field: Tensor) -> Tensor:
        held = self.units.statistic(self.values)
        return held.where(self.known, self.units.mean_statistic(field))

    def log_base(self, x: Tensor) -> Tensor | float:
        return self.units.log_base(x)

    def log_normalizer(self, field: Tensor) -> Tensor:
        """The sum over the free units, up to a constant: a held unit is summed with no
        field, which counts all its values. Its own share of that is `log_chance`."""
        held = self.dot(field * self.known, self.units.statistic(self.values))
        return self.units.log_normalizer(field * ~self.known) + held
