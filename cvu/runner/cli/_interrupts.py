"""Every request to stop reaches the command as a KeyboardInterrupt."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def stopping_as_on_ctrl_c() -> Iterator[None]:
    """A scheduler sends SIGTERM, and a closed terminal SIGHUP. One that is ignored, as under nohup, stays so."""
    is_main = threading.current_thread() is threading.main_thread()
    stops = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP") and is_main]
    stops = [each for each in stops if signal.getsignal(each) == signal.SIG_DFL]
    for each in stops:
        signal.signal(each, signal.default_int_handler)
    report = sys.unraisablehook

    def interrupt_again(dropped: "sys.UnraisableHookArgs") -> None:
        # Python drops an interrupt that lands in a destructor, such as a progress bar's, or in this hook.
        if dropped.exc_type is KeyboardInterrupt:
            threading.Timer(0.1, _thread.interrupt_main).start()
        else:
            report(dropped)

    sys.unraisablehook = interrupt_again
    try:
        yield
    finally:
        sys.unraisablehook = report
        for each in stops:
            signal.signal(each, signal.SIG_DFL)
