"""Plans, bundles, checks and fixes for described computers with an Arm processor. No Arm code runs."""

import re
import zipfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from unittest.mock import Mock

import pytest

import bootstrap
from ortdoctor.actions import Command
from ortdoctor.download.wheel_sources import WheelSources, version_of
from ortdoctor.errors import FindingError, InputError
from ortdoctor.facts.recipe import Recipe
from ortdoctor.findings import Cause
from ortdoctor.fix import planning
from ortdoctor.inspection.gathering import inspect_target
from ortdoctor.packs.catalogue import Catalogue
from ortdoctor.platforms import ARM64, X86_64, CLibrary, System, platform_of_system
from ortdoctor.platforms.linux import Linux
from ortdoctor.providers.fix_rules import Aim
from ortdoctor.providers.nvidia import arm_releases
from ortdoctor.providers.nvidia.pack_fit import gpu_code
from ortdoctor.workflows.context import Context, Options
from ortdoctor.workflows.plan import make_plan
from ortdoctor.workflows.planner import Planner
from tests.fix.helpers import with_hashes
from tests.support import arm, binaries, targets
from tests.support.command import ortdoctor
from tests.support.targets import whole_text

A100, GH200, THOR, SPARK = (8, 0), (9, 0), (11, 0), (12, 1)
CODE_OF_1_30 = "sm_89 sm_90a sm_120a sm_121a"


def computer(capability, glibc=(2, 39), **driver):
    return replace(targets.machine(capability, **driver), platform=Linux(ARM64, CLibrary("glibc", glibc)))


def plan_for(survey):
    return Planner(Context(Options()).for_machine(survey)).plan()


def offers_a_fix(findings):
    return any(action.command in (Command.FIX, Command.FIX_GPU) for found in findings for action in found.actions)


@pytest.fixture
def arm_files(linux, monkeypatch):
    monkeypatch.setattr(targets, "write_elf", partial(binaries.write_elf, machine=ARM64))


def test_the_command_plans_for_arm():
    plan = ortdoctor("plan", "--arch", "aarch64", "--gpu-cc", "9.0", "--json").json
    assert plan["pack"] == "cuda13-latest"
    assert all("aarch64" in archive["filename"] for archive in plan["archives"])


@pytest.mark.parametrize("capability", ["7.2", "8.7", "11.0", "12.1"])
def test_a_gpu_that_is_part_of_an_arm_processor_gets_no_x86_pack(capability):
    assert {archive.architecture for archive in make_plan(Options(), capability=capability).archives} == {ARM64}


def test_a_described_orin_is_told_that_its_jetpack_decides():
    [finding] = make_plan(Options(), capability="8.7").findings
    assert "JetPack 7" in finding.summary and "JetPack 6" in finding.remedy
    assert "JetPack 6" in make_plan(Options(), capability="8.7", driver="540").findings[0].summary


@pytest.mark.parametrize("machine", [{"architecture": X86_64}, {"system": System.WINDOWS}])
def test_no_other_computer_has_a_jetsons_gpu(machine):
    with pytest.raises(InputError, match="Jetson Orin"):
        make_plan(Options(), capability="8.7", **machine)


@pytest.mark.parametrize(("pack", "system"), [("cuda12", None), (None, System.WINDOWS)])
def test_what_has_no_build_for_arm_says_so(pack, system):
    with pytest.raises(FindingError) as raised:
        make_plan(Options(pack=pack), system=system, architecture=ARM64)
    finding = raised.value.finding
    assert finding.cause is Cause.PLATFORM_UNSUPPORTED and "on 64-bit Arm" in " ".join(
        [finding.summary, *finding.evidence]
    )


@pytest.mark.parametrize(
    ("capability", "others"), [(GH200, ["cpu"]), (THOR, ["cpu"]), (SPARK, ["tensorrt-rtx", "cpu"])]
)
def test_each_arm_computer_is_offered_what_serves_its_gpu(capability, others):
    plan = plan_for(computer(capability))
    assert (plan.pack.id, [pack.id for pack in plan.alternatives], plan.findings) == ("cuda13-latest", others, ())


@pytest.mark.parametrize(
    ("survey", "cause", "said"),
    [
        (computer(A100), Cause.GPU_UNSUPPORTED, "CMAKE_CUDA_ARCHITECTURES=80"),
        (computer(GH200, glibc=(2, 31)), Cause.SYSTEM_RUNTIME, "needs glibc 2.34"),
        (computer(GH200, cuda=(12, 8), driver="570.86"), Cause.DRIVER_TOO_OLD, "580"),
    ],
)
def test_what_keeps_an_arm_computer_on_the_cpu_is_named(survey, cause, said):
    plan = plan_for(survey)
    [finding] = plan.findings
    assert (plan.pack.id, finding.cause) == ("cpu", cause) and said in whole_text(finding)


@pytest.mark.parametrize("pack", [pack for pack in Catalogue() if pack.pythons(arm.PLATFORM)], ids=lambda pack: pack.id)
def test_archives_for_arm_change_nothing_that_is_stored_on_x86(pack):
    builds = {key: build for key, build in pack.builds.items() if key != arm.PLATFORM.key}
    archives = tuple(archive for archive in pack.archives if archive.architecture == X86_64)
    before = pack.model_copy(update={"builds": builds, "archives": archives})
    old, new = (Recipe.of(spec, platform_of_system(System.LINUX), "cp312") for spec in (before, pack))
    assert (old.name, old.to_stored()) == (new.name, new.to_stored())
    on_arm = Recipe.from_stored(Recipe.of(pack, arm.PLATFORM, "cp312").to_stored())
    assert on_arm.spec.build_for(arm.PLATFORM) == pack.build_for(arm.PLATFORM)


def test_the_table_of_releases_agrees_with_what_was_read_from_the_packs_wheel():
    pack = Catalogue().get("cuda13-latest")
    read = gpu_code(pack, arm.PLATFORM)["libonnxruntime_providers_cuda.so"]
    assert arm_releases.code_of(pack.ort_version, arm.PLATFORM) == read


@pytest.mark.slow
def test_a_bundle_for_arm_is_refused_on_x86(serve, tmp_path):
    serve(arm.wheels("cpu"))
    assert ortdoctor("packs", "export", "cpu", tmp_path / "arm.zip", "--arch", "aarch64").status == 0
    with zipfile.ZipFile(tmp_path / "arm.zip") as bundle:
        assert {archive.filename for archive in arm.archives("cpu")} < set(bundle.namelist())
    refused = ortdoctor("packs", "import", tmp_path / "arm.zip", "--json")
    assert refused.causes == ["platform-unsupported"] and "64-bit Arm" in refused.json["findings"][0]["summary"]


@pytest.mark.parametrize(("capability", "release"), [(SPARK, "1.30.0"), (THOR, "1.32.0"), (A100, None)])
def test_a_move_takes_a_release_that_has_code_for_the_gpu(capability, release, arm_files, serve, tmp_path):
    (wheel := tmp_path / "onnxruntime_gpu-1.30.0-cp311-cp311-manylinux_2_34_aarch64.whl").write_text("small")
    with_hashes(serve([wheel]))
    targets.install_ort(targets.venv(tmp_path / "env"), "onnxruntime", "1.30.0")
    target, survey = inspect_target(tmp_path / "env", {}), computer(capability)
    with closing(WheelSources(Catalogue(), target, survey, None)) as sources:
        planned = planning.make_plan(target, survey, sources, Aim.GPU)
    assert [version_of(one) for one in planned.archives if "onnxruntime" in one.filename] == [release] * bool(release)
    assert all("aarch64" in archive.filename for archive in planned.archives)
    assert offers_a_fix(targets.findings(tmp_path / "env", survey)) == bool(release)


@pytest.mark.parametrize(("capability", "curable"), [(THOR, True), (A100, False)])
def test_a_build_without_code_for_the_gpu_gets_a_fix_only_if_another_has(capability, curable, arm_files, tmp_path):
    targets.install_ort(targets.venv(tmp_path), version="1.30.0", cuda=13, code=CODE_OF_1_30)
    found = targets.errors(tmp_path, computer(capability))
    [finding] = [finding for finding in found if finding.cause is Cause.GPU_UNSUPPORTED]
    assert (offers_a_fix(found), "has to be compiled" in finding.remedy) == (curable, not curable)


@pytest.mark.parametrize(("release", "curable"), [("1.28.0", False), ("1.30.0", True)])
def test_a_native_app_is_offered_the_gpu_only_in_a_release_published_for_arm(release, curable, arm_files, tmp_path):
    targets.write(tmp_path / "viewer", "libonnxruntime.so.1", program=True, rpath="$ORIGIN")
    targets.write(tmp_path / "libonnxruntime.so.1", defines_versions=[f"VERS_{release}"])
    [finding] = targets.warnings(tmp_path, computer(SPARK))
    assert (offers_a_fix([finding]), "use ONNX Runtime 1.32.0" in finding.remedy) == (curable, not curable)


def test_an_x86_environment_on_arm_is_called_that(linux, tmp_path):
    targets.install_ort(targets.venv(tmp_path))
    [finding] = targets.findings(tmp_path, computer(SPARK))
    assert finding.cause is Cause.PLATFORM_UNSUPPORTED and "processor is 64-bit Arm" in finding.summary


@pytest.mark.parametrize(("glibc", "with_qt"), [("2.35", False), ("2.39", True)])
def test_a_checkout_installs_qt_on_arm_only_where_it_has_a_wheel(glibc, with_qt, monkeypatch, tmp_path):
    monkeypatch.setattr(bootstrap, "VENV", tmp_path)
    monkeypatch.setattr(bootstrap, "platform", Mock(machine=lambda: "aarch64", libc_ver=lambda: ("glibc", glibc)))
    whole = bootstrap.ROOT / "requirements/build.txt"
    pins, kept = (set(re.split(r"\n(?=\w)", file.read_text())) for file in (whole, bootstrap.pins(whole)))
    assert kept <= pins
    assert {pin.partition("=")[0] for pin in pins - kept} == (set() if with_qt else {"pyside6-essentials", "shiboken6"})
