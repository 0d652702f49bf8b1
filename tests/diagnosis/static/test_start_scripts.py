"""A start script that keeps its app on the CPU."""

import json

import pytest

from ortdoctor.facts.proof import Ending, Proof, ProofStage
from ortdoctor.findings import Cause, Severity
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.inspection.preloads import HOOK
from ortdoctor.workflows.check_result import CheckResult
from tests.support.launchers import linux_python, put, windows_python
from tests.support.targets import NO_GPU, findings, install_ort, machine, venv

RUN = "env/bin/python app.py"


@pytest.fixture
def app(tmp_path):
    install_ort(venv(tmp_path / "env"))
    put(tmp_path / "app.py")
    return tmp_path


def forced(path, survey=None):
    """A CPU build has a finding of the same cause, with `fix --gpu` for its action."""
    return [one for one in findings(path, survey) if one.cause is Cause.GPU_NOT_USED and not one.actions]


def test_the_line_is_named_and_the_change_that_is_asked_for_ends_the_warning(app):
    for text, line, old, new in (
        (f"{RUN} --execution-provider cpu", 1, "cpu", "cuda"),
        (f"{RUN} \\\n  --port 1 \\\n  --device=cpu", 3, "cpu", "cuda"),
        (f"{RUN} --providers CPUExecutionProvider", 1, "CPUExecutionProvider", "CUDAExecutionProvider"),
        (f'\nWHERE="${{WHERE:-cpu}}"\n{RUN} --device "$WHERE"', 2, "cpu", "cuda"),
        (f'ARGS="--listen --cpu"\n{RUN} $ARGS', 1, "--cpu", ""),
        (f"{RUN} --no-cuda in.png", 1, "--no-cuda", ""),
        (f"{RUN} --gpu-id -1", 1, "--gpu-id -1", ""),
        (f"echo\nexport CUDA_VISIBLE_DEVICES=-1\n{RUN}", 2, "CUDA_VISIBLE_DEVICES=-1", ""),
        (f"CUDA_VISIBLE_DEVICES= {RUN}", 1, "CUDA_VISIBLE_DEVICES=", ""),
        (f"if ping host; then {RUN} --cpu; fi", 1, "--cpu", ""),
    ):
        script = put(app / "start.sh", text)
        (finding,) = forced(script)
        assert forced(app) == [finding] and finding.severity is Severity.WARNING
        assert f"line {line} of {script}" in finding.remedy, text
        assert (f"change `{old}` to `{new}`" if new else f"remove `{old}`") in finding.remedy
        assert forced(put(script, text.replace(old, new))) == []


def test_what_does_not_keep_it_there_is_not_blamed(app):
    for text in (
        f"{RUN} --execution-providers cuda cpu",
        f"{RUN} --cpu 4 --cpu-vae --offload-device cpu --use-cpu interrogate",
        f"{RUN} --device cpu --device cuda",
        f"# {RUN} --cpu\necho try --cpu\n{RUN}",
        f"CUDA_VISIBLE_DEVICES=-1\n{RUN}",  # It is not exported.
        f"CUDA_VISIBLE_DEVICES=-1 env/bin/python prepare.py\n{RUN}",
        f"if nvidia-smi; then {RUN}; else {RUN} --cpu; fi",
        f"nvidia-smi || export CUDA_VISIBLE_DEVICES=\n{RUN}",
        f"D=cuda\nif ! nvidia-smi; then D=cpu; fi\n{RUN} --device $D",
        f'while [ $# -gt 0 ]; do case "$1" in --cpu) A=--cpu;; esac; shift; done\n{RUN} $A',
    ):
        assert forced(put(app / "start.sh", text)) == [], text


def test_a_gpu_twin_clears_the_folder_and_is_the_remedy_for_the_script(tmp_path):
    windows_python(tmp_path / "python")
    slow = put(tmp_path / "run_cpu.bat", "python\\python.exe main.py --cpu")
    assert len(forced(tmp_path)) == 1
    twin = put(tmp_path / "run_nvidia_gpu.bat", "set CUDA_VISIBLE_DEVICES=\npython\\python.exe main.py")  # Unsets it.
    assert forced(tmp_path) == forced(twin) == []
    assert [finding.remedy for finding in forced(slow)] == [f"Start the app with {twin} instead."]


def test_a_script_that_is_only_called_is_no_twin(tmp_path):
    windows_python(tmp_path / "python")
    put(tmp_path / "webui.bat", "python\\python.exe launch.py %*")
    user = put(tmp_path / "webui-user.bat", "@echo off\nset COMMANDLINE_ARGS=--use-cpu all\ncall webui.bat")
    for path in (tmp_path, user):
        assert [finding.remedy for finding in forced(path)] == [f"In line 2 of {user}, remove `--use-cpu all`."]


def test_a_script_for_another_system_is_no_twin(app):
    put(app / "webui.ps1", "python app.py")
    script = put(app / "webui.sh", f"{RUN} --cpu")
    for path in (app, script):
        assert [finding.remedy for finding in forced(path)] == [f"In line 1 of {script}, remove `--cpu`."]


def test_a_variable_that_hides_the_gpu_is_kept_from_the_proof_and_one_that_picks_a_gpu_is_not(app):
    for value, expected in (("-1", {}), ("", {}), ("1", {"CUDA_VISIBLE_DEVICES": "1"})):
        script = put(app / "start.sh", f"export CUDA_VISIBLE_DEVICES={value}\n{RUN}")
        assert [inspect_target(path, {}).start_variables for path in (app, script)] == [expected, expected]


def test_powershell_and_kernelspecs(app):
    windows_python(app / "python")
    script = put(app / "go.ps1", '$more = @("--listen")\n$more += "--cpu"\npython\\python.exe app.py $more')
    spec = {"argv": [str(app / "env/bin/python"), "-m", "kernel"], "env": {"CUDA_VISIBLE_DEVICES": ""}}
    kernel = put(app / "kernel/kernel.json", json.dumps(spec, indent=1))
    assert [finding.evidence for path in (script, kernel) for finding in forced(path)] == [
        (f"{script}, line 2: --cpu",),
        (f"{kernel}, line 8: CUDA_VISIBLE_DEVICES=",),
    ]


def test_a_flag_that_keeps_the_start_up_file_of_a_fix_from_running(app):
    script = put(app / "start.sh", "env/bin/python -S app.py")
    assert forced(script) == []  # There is no fix yet.
    put(app / "env/lib/python3.11/site-packages" / HOOK)
    for text, line in (
        ("env/bin/python -S app.py", 1),
        ("\nenv/bin/python -X utf8 \\\n  -uSm app -s", 3),
        ('FLAGS="-I -S"\nenv/bin/python $FLAGS app.py', 1),
    ):
        (finding,) = forced(put(script, text))
        assert forced(app) == [finding] and finding.remedy == f"In line {line} of {script}, remove `-S`."
    target = inspect_target(script, {})
    passed = Proof(target.build.provider, ProofStage.COMPARE, Ending.ANSWERED, deviation=0)
    assert CheckResult(machine(), (), target, passed).held_back_by == "start.sh"
    for text in (
        f"{RUN} -S",
        "env/bin/python -I -Wignore::SyntaxWarning -mSite",
        f"env/bin/python -S prepare.py\n{RUN}",
        f"if ping host; then env/bin/python -S app.py; else {RUN}; fi",
    ):
        assert forced(put(script, text)) == [], text


def test_isolation_skips_only_a_fix_among_the_users_packages(app, tmp_path, linux):
    put(app / "env/lib/python3.11/site-packages" / HOOK)
    linux_python(app / "plain", conda=True)
    put(tmp_path / ".user/lib/python3.11/site-packages" / HOOK)
    for python, flag, expected in (("plain", "-I", 1), ("plain", "-s", 1), ("plain", "-Walways", 0), ("env", "-I", 0)):
        put(app / "start.sh", f"{python}/bin/python {flag} app.py")
        for path in (app, app / "start.sh"):
            found = findings(path, PYTHONUSERBASE=str(tmp_path / ".user"))
            assert sum("start-up file" in finding.summary for finding in found) == expected, (python, flag)


def test_it_is_no_fault_where_there_is_no_gpu_to_use(tmp_path):
    linux_python(tmp_path / "env")
    assert [finding.severity for finding in forced(put(tmp_path / "a.sh", f"{RUN} --cpu"), NO_GPU)] == [Severity.INFO]
