import pytest

from ortdoctor.diagnosis.exits import describe_exit, exit_finding


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (-11, "SIGSEGV (an invalid memory access)"),
        (139, "exit status 139, which stands for SIGSEGV (an invalid memory access)"),
        (-40, "signal 40"),
        (0xC0000005, "0xC0000005 (an invalid memory access)"),
        (-1073741819, "0xC0000005 (an invalid memory access)"),
        (0xC0001234, "0xC0001234"),
        (0, "exit status 0"),
        (3, "exit status 3"),
    ],
)
def test_a_status_is_described(status, text):
    assert describe_exit(status) == text


@pytest.mark.parametrize(
    ("status", "cause", "remedy"),
    [
        (-6, "process-crash", "cuDNN"),
        (-8, "process-crash", "empty tensor"),
        (0xC0000409, "process-crash", "zlibwapi.dll"),
        (0xC0000135, "library-missing", "names the DLL"),
        (-1073741701, "system-runtime", "x64"),
        (1, "process-crash", "ortdoctor check"),
    ],
)
def test_a_status_becomes_a_finding(status, cause, remedy):
    finding = exit_finding(status)
    assert finding.cause == cause
    assert describe_exit(status) in finding.summary
    assert remedy in finding.remedy
