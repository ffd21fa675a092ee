"""Live tracks as rows of arrays."""

from collections.abc import Mapping, Sequence

import numpy as np


class Table:
    """Named columns that grow and shrink together. Each is an attribute: a view of the structured ``records``.

    Assigning to a column writes into it.
    """

    records: np.ndarray
    default: np.ndarray

    def __init__(self, **templates: np.ndarray | float) -> None:
        """Each template is one row's default value, and gives its column a shape and a type."""
        values = {name: np.asarray(value) for name, value in templates.items()}
        layout = np.dtype([(name, value.dtype, value.shape) for name, value in values.items()], align=True)
        default = np.array([tuple(values.values())], layout)
        self.__dict__.update(default=default, records=default[:0])

    def __getattr__(self, name: str) -> np.ndarray:
        try:
            return self.__dict__["records"][name]
        except (KeyError, ValueError):
            raise AttributeError(name) from None

    def __setattr__(self, name: str, value: np.ndarray | float) -> None:
        if name == "records":
            self.__dict__[name] = value
        else:
            self.records[name] = value

    def __len__(self) -> int:
        return len(self.records)

    def columns(self) -> dict[str, np.ndarray]:
        """The arrays by name."""
        return {name: self.records[name] for name in self.records.dtype.names or ()}

    def append(self, count: int, **values: np.ndarray | float) -> None:
        """Add rows at the end, with the defaults in the columns that are not given."""
        if count:
            new = self.default.repeat(count)
            for name, value in values.items():
                new[name] = value
            self.records = join([self.records, new])

    def keep(self, rows: np.ndarray | slice) -> None:
        """Drop all rows but those of a mask or a slice."""
        if isinstance(rows, slice):
            self.records = self.records[rows]
        elif not rows.all():
            self.records = self.records.compress(rows)

    def fits(self, columns: Mapping[str, np.ndarray]) -> bool:
        """Whether these are all of this table's columns, with their shapes."""
        return all(name in columns and columns[name].shape[1:] == own.shape[1:] for name, own in self.columns().items())

    def completed(self, columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Some columns, and the defaults for those that they lack."""
        defaults = self.default.repeat(len(next(iter(columns.values()))))
        return {name: columns.get(name, defaults[name]) for name in self.columns()}

    def replace(self, columns: Mapping[str, np.ndarray]) -> None:
        """Take these columns' rows in place of the present ones."""
        self.keep(slice(0))
        self.append(len(next(iter(columns.values()))), **{name: columns[name] for name in self.columns()})


def join(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Structured arrays of one type, end to end. NumPy's own way compares and copies them field by field."""
    return np.frombuffer(bytearray().join([part.tobytes() for part in parts]), parts[0].dtype)
