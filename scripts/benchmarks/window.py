"""How soon the window is painted, and how long its thread stalls during a full cuda13 set-up.

    xvfb-run python scripts/benchmarks/window.py [start|stall]

The set-up fetches the real wheels from a loopback index, and proves them over the simulated NVIDIA stack.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT))
ROUNDS = 15

# The window's first picture is on the screen when the handling of its first expose event returns.
_WATCH = """
import os, time
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QDialog, QWidget
def painted():
    if any((handle := one.windowHandle()) and handle.isExposed() for one in QApplication.topLevelWidgets()):
        print(time.time(), time.process_time(), flush=True)
        os._exit(0)
    QTimer.singleShot(0, painted)
def watching(run):
    def watched(*arguments):
        QTimer.singleShot(0, painted)
        return run(*arguments[: run is dialog_exec])
    return watched
dialog_exec = QDialog.exec
QApplication.exec, QDialog.exec = watching(QApplication.exec), watching(dialog_exec)
"""
_BARE = """
from PySide6.QtWidgets import QLabel
application = QApplication([])
window = QLabel("A bare window")
window.resize(780, 600)
window.show()
application.exec()
"""
_OURS = "import ortdoctor.gui; ortdoctor.gui.main()"
_STALL = "import sys; sys.path.insert(0, sys.argv[1]); import window; window.watch_set_up()"


def start_times(scratch):
    from tests.support import real

    homes = {"bare": "", "wizard": scratch / "new", "main window": real.copy_of_home("cpu", scratch / "used")}
    times = {name: [] for name in homes}
    for _ in range(ROUNDS):
        for name, home in homes.items():
            began, code = time.time(), _WATCH + (_BARE if name == "bare" else _OURS)
            said = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"ORTDOCTOR_HOME": str(home)})
            painted, processor = map(float, said.split())
            times[name].append((painted - began, processor))
    medians = {name: [statistics.median(part) for part in zip(*rounds, strict=True)] for name, rounds in times.items()}
    print(f"To the first picture, the median of {ROUNDS} starts (goal: 1.5 times the bare window):")
    for name, (wall, processor) in medians.items():
        ratios = wall / medians["bare"][0], processor / medians["bare"][1]
        print(f"  {name:12}{wall * 1000:5.0f} ms, {ratios[0]:.2f}x; CPU {processor * 1000:4.0f} ms, {ratios[1]:.2f}x")


def watch_set_up():
    """In a process that has imported no more than the wizard would. It clicks with nothing but a timer."""
    from PySide6.QtCore import Qt, QTimer
    from PySide6.QtWidgets import QApplication, QWizard

    from ortdoctor.gui import SetupWizard

    application = QApplication(["benchmark", "-style", "fusion"])
    wizard, ticks = SetupWizard(isolated=True), []

    def tick():
        if wizard.windowHandle().isExposed():
            ticks.append((time.perf_counter(), time.thread_time()))
        if wizard.report:
            QTimer.singleShot(200, application.quit)
        elif wizard.button(QWizard.WizardButton.NextButton).isEnabled():
            wizard.button(QWizard.WizardButton.NextButton).click()

    timer = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    timer.timeout.connect(tick)
    timer.start()
    wizard.show()
    application.exec()
    assert wizard.report.details["pack"] == "cuda13", wizard.report
    wall, processor = ([b - a for a, b in zip(part, part[1:], strict=False)] for part in zip(*ticks, strict=True))  # noqa: RUF007
    print(f"A full cuda13 set-up, {sum(wall):.0f} s, watched by a 5 ms timer (goal: no stall of 100 ms):")
    print(f"  longest stall {max(wall) * 1000:.0f} ms; longest piece of work {max(processor) * 1000:.0f} ms of CPU")


def stalls(scratch):
    from tests.support import real
    from tests.support.server import Server

    with Server(real.wheels("cuda13", "cpu")) as server:
        settings = {"ORTDOCTOR_HOME": str(scratch / "full"), "PIP_INDEX_URL": server.url, "PIP_CONFIG_FILE": os.devnull}
        environment = os.environ | settings | real.NO_VULKAN | real.simulator().environment()
        subprocess.run([sys.executable, "-c", _STALL, str(Path(__file__).parent)], env=environment, check=True)


if __name__ == "__main__":
    compileall.compile_dir(ROOT / "src", quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        for part, measure in (("start", start_times), ("stall", stalls)):
            if part in (sys.argv[1:] or [part]):
                measure(Path(folder))
