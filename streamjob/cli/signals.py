"""Signals that end a command as Ctrl-C does, so that its processes and temporary folders go with it."""

import signal


def interrupt_on_signals() -> None:
    """A hang-up stays ignored where it is, as under nohup. A shell ignores Ctrl-C for a background job."""
    for number in signal.Signals:
        is_unhandled_hang_up = number.name == "SIGHUP" and signal.getsignal(number) == signal.SIG_DFL
        if number.name in ("SIGINT", "SIGTERM") or is_unhandled_hang_up:
            signal.signal(number, signal.default_int_handler)
