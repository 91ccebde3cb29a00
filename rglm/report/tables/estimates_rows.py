"""Which rows a table of estimates has, and what each series shows in them."""

from dataclasses import dataclass, field

from rglm.caching import cached_property
from rglm.effects.comparisons.results import EstimateSeries, Line, Panel
from rglm.effects.exposures.exposure import Exposure
from rglm.effects.exposures.request import Request
from rglm.text.wording import is_yes_no


@dataclass
class Slot:
    """A row of the table, and what each series, by its number, has to show there for each of its outcomes.

    `terms` are the panels whose whole-term p-values stand in the row, `blocks` those whose p-values for
    interaction do, and `trends` those whose p-values for trend have it to themselves.
    """

    label: str
    indent: int
    lines: dict[tuple[int, str], tuple[Panel, Line]] = field(default_factory=dict)
    terms: dict[int, Panel] = field(default_factory=dict)
    blocks: dict[int, Panel] = field(default_factory=dict)
    trends: dict[int, Panel] = field(default_factory=dict)
    children: dict[object, "Slot"] = field(default_factory=dict)

    def child(self, label: str, key: object = None) -> "Slot":
        return self.children.setdefault((label, key), Slot(label, self.indent + 1))

    def descendants(self) -> list["Slot"]:
        return [slot for child in self.children.values() for slot in (child, *child.descendants())]


@dataclass(frozen=True)
class EstimatesRows:
    series: list[EstimateSeries]
    request: Request

    @cached_property
    def panels(self) -> list[Panel]:
        return [panel for series in self.series for panel in series.panels]

    @cached_property
    def is_compact(self) -> bool:
        """Subgroups of a single comparison take one row each, as in the forest plot of a trial."""
        shapes = {(p.exposure.name, p.exposure.points, p.exposure.reference) for p in self.panels}
        has_modifiers = any(panel.by[1:] for panel in self.panels)
        is_single = len(shapes) == 1 and len(self.panels[0].exposure.points) == 2
        return bool(self.request.by) and is_single and not has_modifiers

    @cached_property
    def on_one_line(self) -> set[str]:
        """The variables that show Yes alone. One fitted on fewer rows needs its heading for their number."""
        if not self.request.style.yes_no_on_one_line or self.is_compact:
            return set()
        apart = {
            panel.exposure.name
            for series in self.series
            for panel in series.panels
            if not _is_yes_against_no(panel.exposure) or (panel.total and panel.total.n != series.total.n)
        }
        return {panel.exposure.name for panel in self.panels} - apart

    @cached_property
    def slots(self) -> list[Slot]:
        root, include = Slot("", -1), self.request.include
        numbered = [(number, panel) for number, series in enumerate(self.series) for panel in series.panels]
        numbered.sort(
            key=lambda pair: next((k for k, key in enumerate(include) if key in pair[1].exposure.keys), 0)
        )
        tested = []
        for number, panel in numbered:
            exposure = panel.exposure
            block, slot = self._place(root, panel, exposure.identity)
            block.blocks[number] = slot.terms[number] = panel
            has_one_row = self.is_compact or exposure.kind == "slope" or exposure.name in self.on_one_line
            for line in panel.lines:
                if not has_one_row:
                    slot.child(exposure.worded(line.level)).lines[number, line.outcome] = panel, line
                elif not line.reference:
                    slot.lines[number, line.outcome] = panel, line
            if panel.trend and self.request.style.trend_as_row:
                tested.append((slot, number, panel))
        for slot, number, panel in tested:  # Last, so that they follow every model's levels.
            slot.child(f"{self.request.style.p_heading} for trend", "trend").trends[number] = panel
        return root.descendants()

    def _place(self, root: Slot, panel: Panel, key: object) -> tuple[Slot, Slot]:
        """The row that heads a panel's block, and the panel's own."""
        heading = panel.exposure.with_step or panel.exposure.heading
        if not panel.by:
            overall = "Overall" if self.is_compact else f"{heading}, overall"
            slot = root.child(overall if self.request.by else heading, key)
            return slot, slot
        if self.is_compact:
            block = root.child(panel.by[0].heading, (panel.by[0].name, key))
            return block, block.child(panel.by[0].worded(panel.stratum[0]))
        block = root.child(f"{heading}, by {' and '.join(modifier.heading for modifier in panel.by)}", key)
        held = zip(panel.by, panel.stratum, strict=True)
        return block, block.child("; ".join(f"{by.heading}: {by.worded(text)}" for by, text in held))


def _is_yes_against_no(exposure: Exposure) -> bool:
    names = [point.text for point in exposure.points]
    return is_yes_no(names) and names[exposure.reference].lower() == "no"
