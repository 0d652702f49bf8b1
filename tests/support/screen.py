"""A virtual X screen that tests can look at, with a mouse and a keyboard."""

import os
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy

from tests.support import waiting

TOOLS = ("Xvfb", "xdotool")
WIDTH, HEIGHT = 1366, 768
wait_for = partial(waiting.wait_for, seconds=180, pause=0.1)  # Each look starts a program.


@dataclass
class Screen:
    display: str
    frame_buffer: Path

    def xdotool(self, *arguments):
        environment = os.environ | {"DISPLAY": self.display}
        return subprocess.run(["xdotool", *map(str, arguments)], env=environment, capture_output=True, text=True).stdout

    def windows(self, title):
        return self.xdotool("search", "--onlyvisible", "--name", title).split()

    def wait_for_window(self, title):
        return wait_for(lambda: self.windows(title), f"a window called {title}")[0]

    def picture(self, window=None):
        """Rows of red, green and blue values."""
        pixels = numpy.frombuffer(self.frame_buffer.read_bytes()[-WIDTH * HEIGHT * 4 :], numpy.uint8)
        whole = pixels.reshape(HEIGHT, WIDTH, 4)[..., 2::-1].astype(int)
        if window is None:
            return whole
        lines = self.xdotool("getwindowgeometry", "--shell", window).split()
        place = {name: int(value) for name, value in (line.split("=") for line in lines)}
        return whole[place["Y"] : place["Y"] + place["HEIGHT"], place["X"] : place["X"] + place["WIDTH"]]

    def click(self, window, x, y):
        self.xdotool("mousemove", "--window", window, x, y, "click", 1)

    def press(self, window, key):
        """There is no window manager to give it the focus."""
        self.xdotool("mousemove", "--window", window, 8, 8, "windowfocus", window, "key", key)


@contextmanager
def virtual_screen(opengl=False):
    """With OpenGL, Wine invents a graphics card."""
    with TemporaryDirectory() as folder:
        command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{WIDTH}x{HEIGHT}x24", "-fbdir", folder]
        command += ["+extension" if opengl else "-extension", "GLX"]
        quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "-nolisten", "tcp", "-noreset"], text=True, **quiet) as server:
            try:
                yield Screen(f":{server.stdout.readline().strip()}", Path(folder, "Xvfb_screen0"))
            finally:
                server.terminate()
