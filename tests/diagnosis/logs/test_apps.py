"""The other providers, Jetsons, containers and bindings: the cause, and a remedy in the log's own terms."""

import re

import pytest

from ortdoctor import explain
from ortdoctor.actions import Command
from ortdoctor.diagnosis.logs import explain_text
from ortdoctor.diagnosis.logs.inferences import infer
from ortdoctor.diagnosis.logs.rules import rulebook
from ortdoctor.diagnosis.logs.wording import worded
from ortdoctor.findings import Cause, Severity
from ortdoctor.workflows.explain import explain_message
from tests.diagnosis.logs.app_samples import JETSON, NO_FAULT, NOT_BUILT_IN, SAMPLES, compiled
from tests.diagnosis.logs.damage import wrapped
from tests.diagnosis.logs.samples import NOT_THERE, node

CPU_APPLIED = "Applied providers: ['CPUExecutionProvider'], with options: {'CPUExecutionProvider': {}}"
DESKTOP_DRIVER = re.compile(
    r"nvidia-smi|(?:[Ii]nstall|Update the) NVIDIA(?:'s)? driver|nvidia\.com/(?:en-us|datacenter/tesla)"
)


def commands(findings):
    return {action.command for finding in findings for action in finding.actions}


@pytest.mark.slow
@pytest.mark.parametrize(("cause", "words", "log"), SAMPLES, ids=[f"{cause}:{words}" for cause, words, _ in SAMPLES])
def test_names_the_cause_and_its_cure_also_in_a_wrapped_log(cause, words, log):
    first = explain(log).findings[0]
    assert first.cause == cause and first.severity is not Severity.INFO
    assert words in f"{first.summary} {first.remedy}"
    assert explain(wrapped(log, 61, "app-1  | ").decode()).findings[0].cause == cause


@pytest.mark.parametrize("log", NO_FAULT)
def test_raises_no_alarm(log):
    assert [finding for finding in explain(log).findings if finding.severity is not Severity.INFO] == []


class AnyValue(dict):
    def __missing__(self, name):
        return "x"


def every_finding(traits):
    """What each rule would say of a message with these traits."""
    known = AnyValue(infer({}, {}))
    readings = [(rule.name, reading) for rule in rulebook().rules for reading in rule.readings]
    possible = [(name, reading) for name, reading in readings if not reading.not_for & traits]
    return [(name, worded(reading, Severity.ERROR, (), known, traits)) for name, reading in possible]


@pytest.mark.parametrize("system", ["macos", "android", "browser", "windows_on_arm"])
def test_no_rule_advises_a_command_that_refuses_the_system_or_is_left_without_a_remedy(system):
    said = every_finding({system})
    assert commands(finding for _, finding in said) == {Command.MODEL_CHECK}
    assert [name for name, finding in said if not finding.remedy] == []


def test_no_rule_sends_a_jetson_to_a_desktops_driver():
    said = every_finding({"jetson", "arm", "linux", "nvidia", "not_amd", "cuda"})
    assert [name for name, finding in said if DESKTOP_DRIVER.search(finding.remedy)] == []


def test_a_log_from_arm_that_names_no_board_gets_the_jetsons_remedy_before_any_desktop_driver():
    said = every_finding({"arm", "linux", "nvidia", "not_amd", "cuda"})
    before_the_board = {name: finding.remedy.partition("Jetson")[0] for name, finding in said}
    assert [name for name, remedy in before_the_board.items() if DESKTOP_DRIVER.search(remedy)] == []

    remedy = explain("/usr/lib/aarch64-linux-gnu/libc.so.6\nCUDA failure 35: ?").findings[0].remedy
    for_a_jetson, for_others = remedy.split("On any other computer: ")
    assert "comes only with JetPack" in for_a_jetson and "nvidia-smi" in for_others


@pytest.mark.parametrize("log", ["x86_64\nCUDA failure 2: out of memory", "aarch64\nHIP failure 2: out of memory"])
def test_a_log_that_cannot_be_a_jetsons_hears_of_none(log):
    assert "Jetson" not in explain(log).findings[0].remedy


@pytest.mark.parametrize("language", ["rust", "go", "java", "node", "dotnet"])
@pytest.mark.parametrize("message", [NOT_BUILT_IN, f"libcudnn.so.9{NOT_THERE}", f"libonnxruntime.so{NOT_THERE}"])
def test_only_python_gets_advice_on_packages_of_pythons(language, message):
    sign = {"rust": "src/main.rs:9", "go": "goroutine 1", "java": "Main.java:9", "dotnet": "Program.cs:line 9"}
    remedy = explain(f"{message}\n  at {sign.get(language, 'node_modules/app/index.js')}").findings[0].remedy
    assert not re.search(r"\bpip\b|onnxruntime-gpu|Uninstall", remedy), remedy


def test_a_setting_that_the_log_shows_far_from_the_message_counts():
    far = JETSON + "frame done\n" * 200_000
    assert "tegrastats" in explain(f"{far}CUDA failure 2: out of memory").findings[0].remedy


def test_the_line_to_write_is_in_the_logs_language():
    log = compiled("CoreML", "CoreML", "Error executing model: no")
    assert "\nPython: providers = " in explain(log).findings[0].remedy
    assert '\nC#: options.AppendExecutionProvider("CoreML"' in explain(f"[ErrorCode:Fail] {log}").findings[0].remedy
    assert "\n" not in explain(f"{log}\nsrc/main.rs:9").findings[0].remedy


def test_a_bare_line_about_the_cpu_gets_each_cause_and_the_checks_that_decide():
    report = explain(CPU_APPLIED)
    causes = [finding.cause for finding in report.findings]
    assert report.ok and causes == [Cause.PACKAGE_CONFLICT, Cause.GPU_NOT_USED, Cause.LIBRARY_MISSING]
    assert commands(report.findings) >= {Command.CHECK, Command.WATCH}


def test_a_bare_line_about_a_gpu_is_no_proof():
    (finding,) = explain("Applied providers: ['CUDAExecutionProvider', 'CPUExecutionProvider'], with options").findings
    assert (finding.cause, finding.severity) == (Cause.NOT_CHECKED, Severity.INFO)
    assert "CUDAExecutionProvider" in finding.summary and Command.WATCH in commands([finding])


def test_a_report_of_versions_gets_what_they_need_and_the_check_that_decides():
    (finding,) = explain("It is slow.\nonnxruntime-gpu 1.16.3\nCUDA 12.4").findings
    assert finding.severity is Severity.INFO and commands([finding]) == {Command.CHECK, Command.WATCH}
    assert "1.16.3 needs CUDA 11 and cuDNN 8. CUDA 12 is stated" in finding.remedy
    assert "is stated" not in explain("onnxruntime-gpu 1.22.0\nCUDA 12.4").findings[0].remedy
    assert not explain("Python 3.12.1, NumPy 2.1.0").findings


def test_a_report_from_a_mac_is_sent_to_no_command():
    explanation = explain_message("macOS 15.1\nonnxruntime 1.22.0")
    assert not explanation.served and explanation.findings[0].remedy and not commands(explanation.findings)


def test_a_guess_is_for_a_reader_only():
    log = node("Odd", "something that nobody has seen")
    assert explain(log).findings and not explain_text(log)


@pytest.mark.parametrize("reason", ["", " DmlExecutionProvider: Exception(1) tid(2c) 80070057"])
def test_directml_outside_python_may_be_windows_own_copy(reason):
    findings = explain(f"[ErrorCode:RuntimeException] Exception during initialization:{reason}").findings
    assert [finding.cause for finding in findings if "Any CPU" in finding.remedy] == [Cause.LIBRARY_CONFLICT]


@pytest.mark.parametrize("outer", ["", "branch"])
def test_the_node_that_is_named_is_the_one_inside_the_if(outer):
    failed = "Non-zero status code returned while running {} node. Name:'{}' Status Message: "
    log = failed.format("If", outer) + failed.format("Pad", "stft/pad") + "something new"
    assert "the Pad node 'stft/pad'" in explain(log).findings[0].summary
