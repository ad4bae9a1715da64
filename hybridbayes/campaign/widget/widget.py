"""A session's tie to the browser."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .session import Phase, Session

try:
    import anywidget
    import traitlets
except ModuleNotFoundError as error:
    raise ImportError(
        f"campaign.label() needs {error.name}, from the widget extra. In the clone, run "
        'pip install ".[widget]", and then reload the notebook\'s page.'
    ) from error

_HERE = Path(__file__).parent


class LabelingWidget(anywidget.AnyWidget):
    """The browser sends requests, and draws the `screen` that comes back."""

    _esm = (_HERE / "widget.js").read_text(encoding="utf-8")
    _css = (_HERE / "widget.css").read_text(encoding="utf-8")
    screen = traitlets.Dict().tag(sync=True)

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._n_requests = 0  # so that the screen changes even if the same error comes twice
        self._update()
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        return "Rows to label. To see them, run this cell in a notebook that shows widgets."

    def _receive(self, _widget: Any, request: Mapping[str, Any], _buffers: Any) -> None:
        self._n_requests += 1
        self._session.handle(request)
        self._update()

    def _update(self) -> None:
        self._send_screen()
        if self._session.phase == Phase.LEARNING:
            self._session.learn()
            self._send_screen()

    def _send_screen(self) -> None:
        self.screen = self._session.screen() | {"n_requests": self._n_requests}
