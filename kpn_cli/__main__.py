"""The start of a `kpn` process. It readies Ctrl-C before it imports anything slow."""

import os
import signal
import sys
from types import FrameType


def _end(*_: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


def _interrupt(number: int, frame: FrameType | None) -> None:
    # Within an import, libraries print a KeyboardInterrupt or turn it into another error.
    while frame:
        if frame.f_code.co_filename.startswith("<frozen importlib"):
            _end()
        frame = frame.f_back
    # Elsewhere it may clean up on its way out. A library may wrap it, or a finalizer swallow it.
    sys.excepthook = sys.unraisablehook = _end
    raise KeyboardInterrupt


def main() -> None:
    # A shell starts background jobs with Ctrl-C ignored, and that must hold.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    # ASCII could neither open café.csv nor match the id café. Python's default there is UTF-8 too.
    if sys.getfilesystemencoding() == "ascii" and not sys.flags.utf8_mode:
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    from kpn_cli import cli

    cli.main(prog_name="kpn")


if __name__ == "__main__":
    main()
