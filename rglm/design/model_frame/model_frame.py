"""What became of the user's table in a fit, wherever its rows are."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, Self

from rglm.arrays import Floats
from rglm.data.tables import Table
from rglm.design.design import Design
from rglm.design.exclusions import Exclusions
from rglm.design.model_frame.in_memory import ColumnNames, MemoryModelFrame, PerRow, Where
from rglm.design.source import Source
from rglm.formula.syntax import Formula


class ModelFrame(Protocol):
    """A design with the rows that it was made from: in memory, or in a Dask table."""

    @property
    def design(self) -> Design: ...

    @property
    def source(self) -> Source: ...

    @property
    def exclusions(self) -> Exclusions: ...

    @property
    def labels(self) -> Mapping[str, str]:
        """The descriptions that a file gave to its columns."""

    @property
    def data(self) -> Any:
        """The user's own table; None once the fit has been pickled."""

    def column_names(self, data: object = None) -> Sequence[str]:
        """Those of the fit's own columns and of its table, or of `data` in that table's place."""

    def derive(self, formula: Formula, *, data: object = None, where: Where | None = None) -> Self:
        """Another formula on the same rows, with the same weights, offset argument, groups and knots.

        Rows that lack a new column are dropped and counted, and so are those outside `where`. A factor that
        is left with a single level keeps the others too, so that it is aliased rather than refused.
        """

    def results_by_row(
        self, of_all: Callable[[], Floats], of_table: Callable[[Table], PerRow], columns: ColumnNames
    ) -> object:
        """Labelled `of_all()` in memory. For a Dask table, `of_table` of each partition, not yet computed."""

    def outcome_source(self) -> Source:
        """The same rows, perhaps without their predictors."""

    def clustered(self, cluster: object, data: object) -> Source:
        """The same rows with these clusters, less those that have none."""

    def in_memory(self) -> MemoryModelFrame:
        """The way to anything that concerns single rows. It is refused for a Dask table."""
