"""The progress bar."""

from rich.console import Console
from rich.progress import Progress


def progress_bar(show: bool | None) -> Progress:
    """None shows it in a terminal or a notebook, and not in a log."""
    console = Console(stderr=True)
    if show is None:
        show = console.is_terminal or console.is_jupyter
    return Progress(console=console, disable=not show, transient=console.is_terminal)
