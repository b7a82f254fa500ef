"""The ways in which our Gymnasium environments render."""

from optreward.core.errors import InputError, quote, suggest

MODES = ["rgb_array", "ansi"]
METADATA = {"render_modes": MODES, "render_fps": 20}


def check_mode(mode: str | None) -> None:
    if mode is not None and mode not in MODES:
        window = " For a window, wrap the environment in gymnasium.wrappers.HumanRendering."
        raise InputError(f"Unknown render_mode {quote(mode)}. {suggest(mode, MODES)}{window}")
