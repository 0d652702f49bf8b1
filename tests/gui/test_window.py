"""The main window on the real engine. GPUs are simulated."""

import pytest
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel, QTreeWidget, QWidget

from ortdoctor.actions import Action, Command
from ortdoctor.gui.chain_view import ChainView, LibraryTree
from ortdoctor.gui.drops import page_for
from ortdoctor.gui.jobs import JobRunner
from ortdoctor.gui.pages.names import MY_APPS, PACKS, PAGES
from ortdoctor.gui.values import Result, Tone, Verdict
from tests.gui.driving import (
    app_card,
    causes,
    choose_file,
    click,
    dialog,
    drop,
    find_button,
    settle,
    text,
    until,
    verdict,
    visible,
    workers,
)
from tests.models import test_float16
from tests.models.zoo import HAZARDS
from tests.support import environments, real


def broken_links(window):
    return [tile.link.name for tile in visible(window, ChainView)[0].tiles if tile.link.state is Tone.BAD]


def active_packs(window):
    return [pack.title for pack in window.overview.packs if pack.active]


def test_a_changed_driver_is_noticed_at_start_and_a_retry_recovers(window, cuda_home, simulate):
    simulate(driver="535.183.01")
    click(main := window(), "See why")
    assert verdict(main).title == "This computer is set up for the CPU only" and causes(main) == ["driver-too-old"]
    assert broken_links(main) == ["Driver"] and "another kind of GPU support" in verdict(main).text
    simulate()
    click(main, "Retry validation")
    assert verdict(main)[:2] == (Tone.GOOD, "This computer's GPU works") and not broken_links(main)
    click(main, "cuDNN, 9")
    winner = visible(main, LibraryTree)[0].topLevelItem(0)
    assert winner.text(1) == "Loaded" and winner.text(2).startswith(str(cuda_home))
    main.go_to("History")
    table = visible(main, QTreeWidget)[0]
    assert [table.topLevelItem(row).text(3)[:6] for row in (0, 1)] == ["Passed", "Failed"]


def test_a_lost_library_breaks_the_verdict_and_its_link(window, cuda_home):
    next(cuda_home.glob("packs/cuda13*/**/libcudnn.so.9")).unlink()
    click(main := window(), "See why")
    assert verdict(main).title == "GPU support is not working" and broken_links(main) == ["cuDNN"]


def test_packs_are_switched_rolled_back_and_removed(window, cuda_home):
    main = window()
    main.go_to("Packs")
    click(main, "Use CPU")
    settle(main)
    assert main.overview.verdict.title == "This computer is set up for the CPU only"
    click(main, "Roll back to CUDA 13")
    settle(main)
    assert main.overview.verdict.title == "This computer's GPU works"
    click(main, "Remove CUDA 13")
    click(dialog(), "Remove")
    settle(main)
    assert active_packs(main) == ["CPU"] and not list(cuda_home.glob("packs/cuda13*"))


def test_an_exported_pack_is_imported_and_proven(window, serve, tmp_path, no_driver):
    serve(real.wheels("cpu"))
    main = window()
    assert verdict(main).title == "This computer is not set up yet"
    main.go_to("Packs")
    click(main, "Export CPU")
    choose_file(tmp_path / "cpu.zip")
    click(dialog(), "Export")
    settle(main)
    drop(main, tmp_path / "cpu.zip")
    click(dialog(), "Import")
    settle(main)
    assert active_packs(main) == ["CPU"]


def test_a_dropped_environment_is_checked_and_fixed_with_one_button(window, simulate, tmp_path):
    simulate()
    main = window()
    drop(main, environments.clone("g", tmp_path / "env"))
    assert app_card(main).verdict.title == "Broken"
    click(main, "Details: env")
    assert verdict(main).state is Tone.BAD and causes(main)[0] == "library-missing"
    assert broken_links(main) == ["CUDA"] and find_button(main, "cuDNN, 9").link[2:4] == (Tone.WARNING, "Out of reach")
    assert [one.text() for one in visible(main, QAbstractButton)].count("Fix") == 1
    click(main, "Copy this report")
    assert "library-missing" in QApplication.clipboard().text()
    click(main, "Fix")
    click(dialog(), "Fix")
    assert verdict(main).title == "It can run on your GPU" and app_card(main).main_button.text() == "Start"


def test_a_log_is_explained_and_shown_as_plain_text(window, tmp_path):
    main = window()
    drop(main, text="<h1>CUDA failure 700: an illegal memory access was encountered</h1>")
    assert verdict(main).state is Tone.BAD and causes(main)[0] == "illegal-memory-access"
    click(main, "How we know")
    assert "<h1>CUDA failure 700" in text(main)
    assert all(label.textFormat() is Qt.TextFormat.PlainText for label in visible(main, QLabel) if label.text())
    (tmp_path / "empty.log").touch()
    drop(main, tmp_path / "empty.log")
    assert "is empty" in verdict(main).text


def test_a_log_that_is_cleared_while_it_is_read_leaves_no_result(window):
    page = window().go_to("Explain a log")
    page.take_text("CUDA failure 700: an illegal memory access was encountered")
    click(page, "Clear")
    settle(page)
    assert page.result is None and not causes(page)


def test_a_model_that_cannot_be_tried_is_not_taken_for_the_one_before(window, tmp_path):
    page = window().go_to("Check a model")
    page.show_result(Result(Verdict(Tone.GOOD, "It is sound"), subject="earlier.onnx"))
    page.perform(Action(Command.MODEL_RUN, str(tmp_path / "gone.onnx")))
    assert verdict(page).state is Tone.BAD and "earlier.onnx" not in text(page)


@pytest.mark.parametrize("name", ["cudnn.tar.gz", "cudnn.TAR.BZ2", "cudnn.txz", "cudnn.tar.xz"])
def test_every_archive_that_can_be_imported_is_dropped_on_the_packs(name):
    assert page_for(name, MY_APPS) == PACKS


def test_no_page_opens_a_window_of_its_own_while_it_is_built(window, qapp):
    class Watcher(QObject):
        def eventFilter(self, watched, event):
            if event.type() == QEvent.Type.Show and isinstance(watched, QWidget) and watched.isWindow():
                opened.append(type(watched))
            return False

    main, opened = window(), []
    qapp.installEventFilter(watcher := Watcher())
    for page in PAGES:
        main.go_to(page)
    qapp.removeEventFilter(watcher)
    assert opened == []


def test_a_dropped_model_is_repaired_and_tried(window, cpu_home, tmp_path):
    main, model = window(), HAZARDS["empty_reshape_wildcard"].build()[0].save(tmp_path)
    before = model.read_bytes()
    drop(main, model)
    settle(main)
    assert "empty-tensor" in causes(main)
    click(main, "Repair")
    choose_file(tmp_path / "repaired.onnx")
    assert verdict(main)[:2] == (Tone.GOOD, "A repaired copy was saved") and model.read_bytes() == before
    click(main, "Try on my GPU")
    until(lambda: "Looking for the fastest" in text(main))
    click(main, "Cancel")
    assert verdict(main).title == "The model runs on the CPU"


@pytest.mark.slow
def test_a_model_that_overflows_float16_is_offered_its_repair(window, cpu_home, tmp_path):
    g, rows = test_float16.start("half")
    main, model = window(), test_float16.finish(g, test_float16.there_and_back(g, rows), tmp_path)
    drop(main, model)
    settle(main)
    click(main, "Try on my GPU")
    assert verdict(main).title == "The model's numbers do not fit float16"
    click(main, "Repair")
    choose_file(tmp_path / "repaired.onnx")
    assert verdict(main)[:2] == (Tone.GOOD, "A repaired copy was saved")


def test_a_worker_that_dies_gives_a_log_and_a_dialog_and_the_window_stays(window, home):
    main = window()
    click(main, "Copy report")
    until(workers)[0].kill()
    assert "window.log" in text(dialog()) and main.isVisible()
    assert "The worker process ended" in (home / "logs" / "window.log").read_text()
    (home / "logs" / "window.log").unlink()
    dialog().close()
    settle(main)
    click(main, "Copy report")
    until(lambda: "on the clipboard" in text(main))
    assert QApplication.clipboard().text().startswith("## ortdoctor report")


def test_closing_hears_no_more_from_any_worker_however_slow(window, home, monkeypatch):
    main, heard = window(), []
    monkeypatch.setattr("ortdoctor.gui.jobs._SERVE", "import time; time.sleep(60)")
    monkeypatch.setattr("ortdoctor.gui.jobs._Process.patience", 50)
    for runner in main.findChildren(JobRunner):
        runner.failed.connect(heard.append)
        runner.start(heard.append, print)
    main.close()
    assert not heard and not (home / "logs" / "window.log").exists()


def test_every_page_fits_a_small_screen_names_its_controls_and_follows_the_theme(window, cpu_home):
    main = window()
    for page in PAGES:
        main.go_to(page)
        assert main.minimumSizeHint().width() <= 683 and main.minimumSizeHint().height() <= 540
        stops = [one for one in visible(main, QWidget) if one.focusPolicy() & Qt.FocusPolicy.TabFocus]
        assert all(one.accessibleName() or (isinstance(one, QAbstractButton) and one.text()) for one in stops), page
    palette = QApplication.palette()
    try:
        for ground, dark in (("#303030", True), ("#efefef", False)):
            QApplication.setPalette(QPalette(QColor(ground)))
            settle(main)
            assert (main.grab().toImage().pixelColor(3, 3).lightness() < 128) is dark
    finally:
        QApplication.setPalette(palette)
