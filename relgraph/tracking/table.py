"""Live tracks as rows of arrays."""

from typing import TYPE_CHECKING

import numpy as np


class Table:
    """Named arrays that grow and shrink together along their first axis. Each column is an attribute."""

    _defaults: dict[str, np.ndarray]

    def __init__(self, **templates: np.ndarray | float) -> None:
        """Each template is one row's default value, and gives its column a shape and a type."""
        self.__dict__["_defaults"] = {name: np.asarray(value)[None] for name, value in templates.items()}
        self.__dict__.update({name: default[:0] for name, default in self._defaults.items()})

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> np.ndarray: ...
        def __setattr__(self, name: str, value: np.ndarray) -> None: ...

    def __len__(self) -> int:
        return len(self.__dict__[next(iter(self._defaults))])

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays by name."""
        return {name: self.__dict__[name] for name in self._defaults}

    def append(self, count: int, **values: np.ndarray | float) -> None:
        """Add rows at the end, with the defaults in the columns that are not given."""
        if count:
            for name, default in self._defaults.items():
                column = self.__dict__[name] = np.concatenate([self.__dict__[name], default.repeat(count, axis=0)])
                if name in values:
                    column[-count:] = values[name]

    def keep(self, rows: np.ndarray | slice) -> None:
        """Drop all rows but those of a mask or a slice."""
        if isinstance(rows, slice) or not rows.all():
            self.__dict__.update({name: column[rows] for name, column in self.columns().items()})
