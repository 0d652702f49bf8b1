"""Takes the pictures in docs/images from the real window on the real engine, over the simulated NVIDIA stack.

    xvfb-run -s "-screen 0 2732x1536x24" python scripts/screenshots.py

That is 1366x768 at 200%. With `--every FOLDER` it writes every screen and state there, in both themes, for review.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))
os.environ.setdefault("QT_SCALE_FACTOR", "2")

from PySide6.QtCore import QRect, Qt  # noqa: E402
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPalette  # noqa: E402
from PySide6.QtWidgets import QApplication, QLineEdit  # noqa: E402

from ortdoctor.gui import SetupWizard  # noqa: E402
from ortdoctor.gui.window import MainWindow  # noqa: E402
from tests.gui import driving  # noqa: E402
from tests.gui.driving import click, drop, pause, settle, until  # noqa: E402
from tests.models.zoo import HAZARDS  # noqa: E402
from tests.support import environments, real  # noqa: E402
from tests.support.server import Server, closed_address  # noqa: E402

# The pictures that the docs show, and whether each is dark.
PUBLISHED = {
    "wizard-runtime": False,
    "wizard-download": False,
    "wizard-failed": False,
    "status": False,
    "status-failed": True,
    "check-app": False,
    "model": True,
}
CAPTION, CAPTION_HEIGHT = "Simulated hardware: the GPU and its driver in this picture are not real.", 26
LOG = """Traceback (most recent call last):
  File "detect.py", line 41, in <module>
    session = onnxruntime.InferenceSession("yolov8n.onnx", providers=["CUDAExecutionProvider"])
[E:onnxruntime:Default, provider_bridge_ort.cc:1992] Error loading "onnxruntime_providers_cuda.dll" which depends \
on "cudnn64_9.dll" which is missing. (Error 126: "The specified module could not be found.")
"""
APP = """import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
for number in range(120):
    session.run(None, {"x": numpy.ones((1, 3, 8, 8), "float32")})
print("120 pictures done")
"""


class Camera:
    def __init__(self, every):
        self.every, self.folder = bool(every), every or ROOT / "docs" / "images"
        self.folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, window, name):
        for dark in (False, True) if self.every else [PUBLISHED[name]] if name in PUBLISHED else ():
            QApplication.setPalette(QPalette(QColor("#303030" if dark else "#efefef")))
            pause(0.1)
            ending = "-dark" if dark and self.every else ""
            _captioned(window.grab().toImage()).save(str(self.folder / f"{name}{ending}.png"))


def _captioned(picture):
    scale = picture.devicePixelRatio()
    whole = QImage(picture.width(), picture.height() + int(CAPTION_HEIGHT * scale), QImage.Format.Format_RGB32)
    whole.setDevicePixelRatio(scale)
    whole.fill(QColor("#3d4450"))
    with QPainter(whole) as painter:
        painter.drawImage(0, 0, picture)
        painter.setPen(QColor("white"))
        strip = QRect(0, int(picture.height() / scale), int(picture.width() / scale), CAPTION_HEIGHT)
        painter.drawText(strip, Qt.AlignmentFlag.AlignCenter, CAPTION)
    return whole


def simulate(**settings):
    for name in [name for name in os.environ if name.startswith("GPUSIM_")]:
        del os.environ[name]
    os.environ.update(real.simulator().environment(**settings))


def wizard(shoot, server):
    simulate(fault="cudnn-exec")
    os.environ["PIP_INDEX_URL"] = closed_address()
    window = SetupWizard()
    window.show()
    shoot(window, "wizard-looking")
    settle(window)
    shoot(window, "wizard-computer")
    click(window, "Next")
    shoot(window, "wizard-runtime")
    click(window, "Other choices")
    shoot(window, "wizard-others")
    click(window, "Accept and install")
    settle(window)
    shoot(window, "wizard-offline")
    os.environ["PIP_INDEX_URL"] = server.url
    click(window, "Try again")
    until(lambda: server.bytes_sent > 700e6)
    shoot(window, "wizard-download")
    click(window, "Cancel")
    settle(window)
    shoot(window, "wizard-resume")
    server.rate = None
    click(window, "Resume")
    until(lambda: "Testing your GPU" in driving.text(window) and "Passed" in driving.text(window))
    shoot(window, "wizard-proof")
    until(lambda: driving.find_button(window, "No, thanks") or driving.find_button(window, "Retry validation"))
    if driving.find_button(window, "No, thanks"):
        shoot(window, "wizard-second-choice")
        click(window, "No, thanks")
    settle(window)
    shoot(window, "wizard-failed")
    simulate()
    click(window, "Retry validation")
    settle(window)
    shoot(window, "wizard-ready")
    click(window, "Finish")


def main_window(shoot, scratch):
    simulate()
    window = MainWindow()
    window.show()
    settle(window)
    shoot(window, "status")
    click(window, "CUDA,")
    shoot(window, "status-link")
    window.go_to("Packs")
    shoot(window, "packs")
    click(window, "Remove CUDA")
    shoot(driving.dialog(), "packs-remove")
    click(driving.dialog(), "Cancel")

    window.go_to("Check an app")
    shoot(window, "check-empty")
    drop(window, environments.clone("g", scratch / "my-project" / ".venv"))
    settle(window)
    shoot(window, "check-app")
    click(window, "CUDA,")
    shoot(window, "check-libraries")
    click(window, "Fix")
    shoot(driving.dialog(), "check-plan")
    click(driving.dialog(), "Fix")
    settle(window)
    shoot(window, "check-fixed")

    drop(window, text=LOG)
    settle(window)
    click(window, "How we know")
    shoot(window, "log")
    drop(window, HAZARDS["empty_yolov8_seg"].build()[0].save(scratch).rename(scratch / "segmenter.onnx"))
    settle(window)
    shoot(window, "model")
    click(window, "Repair")
    driving.choose_file(scratch / "repaired.onnx")
    settle(window)
    shoot(window, "model-repaired")
    drop(window, ROOT / "assets" / "probe.onnx")
    click(window, "Try on my GPU")
    settle(window)
    shoot(window, "model-tried")

    page = window.go_to("Run a program")
    page.findChild(QLineEdit).setText(f"{sys.executable} -c \"import onnxruntime as o; o.InferenceSession('no.onnx')\"")
    click(window, "Start")
    settle(window)
    shoot(window, "program")
    (scratch / "app.py").write_text(APP)
    page.findChild(QLineEdit).setText(f"{sys.executable} {scratch / 'app.py'} {ROOT / 'assets' / 'probe.onnx'}")
    for press, name in ("Start", "program-on-cpu"), ("Start again on the GPU", "program-on-gpu"):
        click(window, press)
        settle(window)
        shoot(window, name)
    click(window, "Copy report")
    pause(0.2)
    shoot(window, "busy")
    settle(window)
    window.close()

    simulate(driver="535.183.01")
    window = MainWindow()
    window.show()
    settle(window)
    shoot(window, "status-failed")
    window.go_to("History")
    shoot(window, "history")
    window.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=Path, metavar="FOLDER")
    parser.add_argument("--no-wizard", action="store_true", help="start from a store that is set up already")
    arguments = parser.parse_args()
    application = QApplication(["screenshots", "-style", "fusion"])
    application.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
    application.setFont(QFont("Inter", 10))
    shoot, wheels = Camera(arguments.every), real.wheels("cuda13", "cpu")
    with tempfile.TemporaryDirectory(prefix="demo-") as scratch, Server(wheels, rate=15e6) as server:
        os.environ.update(real.NO_VULKAN, ORTDOCTOR_HOME=f"{scratch}/ortdoctor", PIP_CONFIG_FILE=os.devnull)
        if arguments.no_wizard:
            real.copy_of_home("cuda13", os.environ["ORTDOCTOR_HOME"])
        else:
            wizard(shoot, server)
        main_window(shoot, Path(scratch))


if __name__ == "__main__":
    main()
