"""The default rules, which a new provider gets without a line of its own, and what every finding carries."""

import pytest

from ortdoctor import providers
from ortdoctor.actions import Command
from ortdoctor.diagnosis import static
from ortdoctor.findings import Cause
from ortdoctor.inspection import builds, gathering, startup
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.providers.code_lines import provider_lines
from ortdoctor.providers.knobs import FOLDER, Knob
from ortdoctor.providers.speed import cache_options
from tests.support.targets import errors, findings, install_ort, venv, write

NEEDED = "libacme.so.3"


class Acme(providers.Provider):
    name, title = "AcmeExecutionProvider", "Acme"
    knobs, short_name = (Knob("cache", {"acme_cache": FOLDER}),), "ACME"

    def component_of(self, library):
        return "acme" if library.startswith("libacme") else None


@pytest.fixture
def site(tmp_path):
    site = venv(tmp_path)
    install_ort(site, "onnxruntime-acme")
    write(site / "onnxruntime/capi/libonnxruntime_providers_shared.so")
    write(site / "onnxruntime/capi/libonnxruntime_providers_acme.so", NEEDED, runpath="$ORIGIN")
    return site


def test_a_provider_that_no_module_knows_is_not_examined(site, tmp_path):
    [finding] = findings(tmp_path)
    assert finding.cause is Cause.NOT_CHECKED and "acme" in finding.evidence[0]


def test_a_known_provider_has_its_imports_followed(site, tmp_path, monkeypatch):
    known = (Acme(), *providers.PROVIDERS)
    for module in (providers, static, builds, gathering, startup):
        monkeypatch.setattr(module, "PROVIDERS", known)
    [missing] = errors(tmp_path)
    assert (missing.summary, missing.component) == (f"{NEEDED} is not installed.", "acme")
    write(site / "acme/libs" / NEEDED)
    [unseen] = errors(tmp_path)
    assert unseen.component == "acme" and str(site / "acme/libs") in unseen.actions[0].by_hand
    assert findings(tmp_path, LD_LIBRARY_PATH=str(site / "acme/libs")) == ()
    (site / "onnxruntime/capi" / NEEDED).write_bytes(b"")
    [damaged] = errors(tmp_path)
    assert damaged.component == "acme" and "is empty" in damaged.summary


def test_its_cure_for_slowness_and_its_line_of_code_need_no_entry_elsewhere(monkeypatch):
    monkeypatch.setattr(providers, "PROVIDERS", (Acme(), *providers.PROVIDERS))
    lines = provider_lines(Acme.name, cache_options(Acme.name, "kept"))
    assert lines.cpp == 'options.AppendExecutionProvider("ACME", {{"acme_cache", "kept"}});'


def test_missing_cuda_and_cudnn_name_their_component_and_offer_a_fix(tmp_path):
    install_ort(venv(tmp_path), cuda=98, cudnn=99)
    lacking = [finding for finding in errors(tmp_path) if finding.cause is Cause.LIBRARY_MISSING]
    assert [finding.component for finding in lacking] == ["cuda", "cudnn"]
    offered = {(action.command, action.target) for finding in lacking for action in finding.actions}
    assert offered == {(Command.FIX, str(tmp_path))}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_windows_path_file_reads_alike_in_every_encoding(encoding, tmp_path):
    (tmp_path / "a.pth").write_bytes("C:\\Users\\Zoë\r\n".encode(encoding))
    assert Disk(fold_case=True).text(tmp_path / "a.pth").splitlines() == ["C:\\Users\\Zoë"]
