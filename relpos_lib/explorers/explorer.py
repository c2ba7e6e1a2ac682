"""The one mechanism behind every explorer: controls in, a picture out."""

from collections.abc import Callable
from typing import Any

from relpos_lib.explorers.controls import Control
from relpos_lib.explorers.screen import Screen, frame, live_or_saved
from relpos_lib.figures import Picture
from relpos_lib.figures.picture import Bundle
from relpos_lib.learning.run import one_thread
from relpos_lib.validation import one_of


class Explorer:
    """Call `draw` with the controls' values whenever one moves. The first is the main slider."""

    def __init__(self, draw: Callable[..., Picture], **controls: Control) -> None:
        self._draw, self.controls = draw, controls
        built = {name: control.build() for name, control in controls.items()}
        self._fields = {name: field for name, (_, field) in built.items()}
        self._screen = Screen()
        self._widget = frame([shown for shown, _ in built.values()], self._screen)
        for field in self._fields.values():
            field.observe(self._refresh, "value")
        self._refresh()

    def picture(self, **values: Any) -> Picture:
        """Return the picture as the controls stand, or with some of them set to `values`."""
        for name, value in values.items():
            one_of("control", name, self.controls)
            self.controls[name].check(name, value)
        with one_thread():
            return self._draw(**self._values() | values)

    def _values(self) -> dict[str, Any]:
        return {name: field.value for name, field in self._fields.items()}

    def _refresh(self, _change: object = None) -> None:
        with self._screen.reporting_errors():
            self._screen.show(self.picture())

    def _repr_mimebundle_(self, **_: Any) -> Bundle:
        return live_or_saved(self._widget, self.picture())
