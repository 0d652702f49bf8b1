"""An app that shows ortdoctor's wizard on its first run, then runs a model: python examples/wizard_app.py"""

import sys

import numpy as np
from PySide6.QtWidgets import QApplication, QLabel

import ortdoctor
from ortdoctor import folders
from ortdoctor.gui import SetupWizard

MODEL = folders.shipped("assets") / "probe.onnx"  # Your own model goes here.


def main():
    application = QApplication(sys.argv)
    if SetupWizard.is_needed():
        wizard = SetupWizard()  # pack="cuda12" asks for one pack, and catalogue=FOLDER adds your own.
        if not wizard.exec():
            return 1
        print("Set up:", wizard.report.details["pack"])

    with ortdoctor.Session(MODEL) as session:
        (output,) = session.run(None, {"x": np.ones((1, 3, 8, 8), np.float32)})
        window = QLabel(f"The model gave {output.size} numbers on {session.provider}.", margin=40)
    window.setWindowTitle("Example app")
    window.show()
    return application.exec()


if __name__ == "__main__":
    ortdoctor.freeze_support()  # Needed only once the app is frozen, as by PyInstaller.
    sys.exit(main())
