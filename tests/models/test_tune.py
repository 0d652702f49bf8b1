"""`model tune` with real processes. CUDA is the simulated NVIDIA stack. No test depends on which is fastest."""

import json
import os
import random

import numpy as np
import onnx
import psutil
import pytest

from ortdoctor import Session
from ortdoctor.errors import Cancelled
from ortdoctor.facts.tuning import ComputesOn, SetUp, TimedTurn, Trial, TrialState, Tuning
from ortdoctor.findings import Cause, error
from ortdoctor.models.reading import read_model
from ortdoctor.models.runner import save_arrays
from ortdoctor.models.tuning.entrants import entrant, workload_of
from ortdoctor.models.tuning.race import Race
from ortdoctor.models.tuning.turns import Turns
from ortdoctor.present import tuning as present
from ortdoctor.progress import Progress
from ortdoctor.runtime import tunings as store
from ortdoctor.runtime.lookup import proven_pack
from ortdoctor.standalone import tunings
from ortdoctor.standalone.protection.model_source import ModelSource
from ortdoctor.standalone.tunings import DataFile, NoTuning, StoredSetUp, StoredTuning
from ortdoctor.workflows.model_tune import tune_model
from tests.models.builder import Graph
from tests.support import real
from tests.support.command import ortdoctor

pytestmark = pytest.mark.slow

CUDA, CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
FEED = {"x": np.random.default_rng(0).random((1, 32), np.float32)}


def network(folder, *operators):
    g = Graph("network")
    value = g.input("x", ["batch", 32])
    for operator in operators or ("MatMul", "Relu"):
        value = g.op(operator, value, *([g.rng.uniform(-1, 1, (32, 32))] if operator == "MatMul" else []))
    g.output("y", value, ["batch", 32])
    return g.save(folder)


def found(home, path):
    return tunings.find(str(home), ModelSource(path), store.computer_mark)


@pytest.fixture
def given_turns(monkeypatch):
    """Each pack's turns go as `fates` says, with no process."""

    def give(**fates):
        monkeypatch.setattr(Turns, "take", lambda self, set_up, limit: fates[set_up.pack.id])

    return give


def right(seconds):
    return TimedTurn(TrialState.RIGHT, seconds, 0.1)


def test_a_model_with_external_data_is_tuned_until_its_weights_change(cpu_home, tmp_path):
    path, weights = network(tmp_path), tmp_path / "weights.bin"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=weights.name)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    result = ortdoctor("model", "tune", path, "--json")
    report = result.json
    assert result.status == 0 and "Timing cpu, defaults" in result.err
    assert report["best"] == report["trials"][0] and len(report["best"]["turns"]) >= 3 and report["stored"]
    assert all(trial["right"] and 0 < trial["seconds"] < trial["first_seconds"] for trial in report["trials"])
    assert {"session.intra_op.allow_spinning": "0"} in [trial["options"] for trial in report["trials"]]
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before

    os.utime(weights, (1, 1))
    assert found(cpu_home, path).set_ups[0].session_options == report["best"]["options"]
    weights.write_bytes(before[weights][::-1])
    with pytest.raises(NoTuning, match="other external data"):
        found(cpu_home, path)


@pytest.mark.parametrize(
    ("operators", "fault", "state", "cause"),
    [
        ((), "none", TrialState.RIGHT, None),
        ((), "wrong-numbers", TrialState.WRONG, "wrong-result"),
        ((), "segfault", TrialState.FAILED, "process-crash"),
        ((), "hang", TrialState.UNFINISHED, "hang"),
        (("Hardmax",), "none", TrialState.LEFT_TO_CPU, "model-unsupported"),
    ],
)
def test_a_turn_counts_only_if_it_is_right_and_on_its_provider(
    cuda_home, simulate, tmp_path, operators, fault, state, cause
):
    model, feed = read_model(network(tmp_path, *operators)), tmp_path / "in.npz"
    save_arrays(feed, FEED)
    turns = Turns(model, feed, tmp_path, 1, None, Progress())
    assert turns.take(SetUp(proven_pack("cpu"), CPU, ComputesOn.CPU), 60).state is TrialState.RIGHT
    simulate(fault=fault)
    turn = turns.take(SetUp(proven_pack("cuda13"), CUDA, ComputesOn.ACCELERATOR), 2 if fault == "hang" else 60)
    assert (turn.state, turn.finding and turn.finding.cause) == (state, cause)


def test_only_the_knobs_that_can_matter_are_tried_and_the_provider_takes_them(cuda_home, tmp_path):
    def changes(path):
        return entrant(proven_pack("cuda13"), workload_of(read_model(path)), tmp_path).changes

    assert [change.options for change in changes(network(tmp_path))] == [{"use_tf32": "0"}]
    assert changes(network(tmp_path, "Relu")) == []
    options = {name: value for change in changes(real.PROBE) for name, value in change.options.items()}
    assert options == {"cudnn_conv_algo_search": "HEURISTIC", "prefer_nhwc": "1", "use_tf32": "0"}
    with Session(network(tmp_path), provider_options=options, fallback=False) as session:
        assert options.items() <= session.get_provider_options()[CUDA].items()


def test_the_cpus_win_is_said_and_stored_with_each_packs_best(cuda_home, tmp_path, given_turns):
    given_turns(cpu=right(0.001), cuda13=right(0.002))
    tuning = tune_model(path := network(tmp_path))
    assert present.headline(tuning) == "The CPU wins on this model"
    assert "2 times as fast as cuda13 (defaults)" in present.explanation(tuning)
    assert [set_up.pack for set_up in found(cuda_home, path).set_ups] == ["cpu", "cuda13"]

    named = tune_model(path, packs=["cuda13"])
    assert {trial.set_up.pack.id for trial in named.trials} == {"cuda13"}
    assert any("The CPU, which was not in the race, is faster" in finding.summary for finding in named.findings)
    state = json.loads((cuda_home / "state.json").read_text())
    next(iter(state["pythons"].values()))["proven"]["cuda13"]["gpu"] = "GPU-another"
    (cuda_home / "state.json").write_text(json.dumps(state))
    with pytest.raises(NoTuning, match="the cuda13 pack, which has since been changed"):
        found(cuda_home, path)


@pytest.mark.parametrize(
    "turn",
    [
        TimedTurn(TrialState.UNCHECKED),
        TimedTurn(TrialState.UNFINISHED),
        TimedTurn(TrialState.FAILED, finding=error(Cause.OUT_OF_MEMORY, "Full.")),
    ],
)
def test_a_gpu_that_could_not_be_judged_is_not_given_up_for_the_cpu(cuda_home, tmp_path, given_turns, turn):
    given_turns(cpu=right(0.001), cuda13=turn)
    tuning = tune_model(network(tmp_path))
    assert tuning.stored is None and not store.any_stored()
    assert any("cuda13 could not be judged" in finding.summary for finding in tuning.findings)


def test_a_software_adapter_is_not_called_a_gpu(cpu_home):
    pack = proven_pack()
    pack.id, pack.provider, pack.software = "webgpu", "WebGpuExecutionProvider", True
    trial = Trial(entrant(pack, workload_of(read_model(real.PROBE)), cpu_home).defaults, [right(0.1)])
    assert present.headline(Tuning((), (trial,), trial)) == "The best set-up is webgpu in software (defaults)"


def test_cancelling_leaves_no_process_and_stores_nothing(cpu_home, tmp_path, monkeypatch):
    before, progress = set(psutil.Process().children()), Progress()
    check = progress.check

    def cancel_during_a_turn():
        if any("tuning_turn" in child.cmdline() for child in set(psutil.Process().children()) - before):
            progress.cancel()
        check()

    monkeypatch.setattr(store, "computer_mark", lambda _: "here")
    monkeypatch.setattr(progress, "check", cancel_during_a_turn)
    with pytest.raises(Cancelled):
        tune_model(network(tmp_path), progress=progress)
    assert set(psutil.Process().children()) <= before and not store.any_stored()


@pytest.mark.parametrize(
    ("arguments", "status", "told"),
    [
        (["--budget", "nan"], 2, "must be a positive number"),
        (["--budget", "0.001"], 1, "nothing was raced"),
        (["--pack", "cuda13"], 1, "The cuda13 pack is not set up"),
        (["--inputs", "wide.npz"], 2, "must be batch×32, not 1×33"),
    ],
)
def test_what_cannot_be_raced_gets_a_clear_error(cpu_home, tmp_path, arguments, status, told):
    np.savez(tmp_path / "wide.npz", x=np.ones((1, 33), np.float32))
    result = ortdoctor("model", "tune", network(tmp_path), *arguments, cwd=tmp_path)
    assert result.status == status and told in result.out + result.err


def any_result(rng):
    def text():
        return "".join(rng.choices("ab.\\/\"'\n é漢\udc80", k=rng.randrange(6)))

    def table():
        return {f"{text()}.": text() for _ in range(rng.randrange(3))}

    data = [DataFile(text(), rng.getrandbits(40), rng.getrandbits(62), text()) for _ in range(rng.randrange(3))]
    set_ups = [StoredSetUp(*(text() for _ in range(5)), table(), table()) for _ in range(rng.randint(1, 3))]
    return StoredTuning(text(), data, set_ups, table(), rng.random() < 0.5)


def spoiled(rng, value):
    """With one part, at any depth, dropped or of another type."""
    if not (isinstance(value, dict | list) and value) or rng.random() < 0.1:
        return rng.choice([None, 7, 1.5, "x", [], {}, [[]], {"x": 1}, {"x": "1"}, True])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.2:
        del value[key]
    else:
        value[key] = spoiled(rng, value[key])
    return value


def test_any_result_is_read_back_and_any_damage_is_refused_or_harmless(tmp_path):
    path, refused = tmp_path / "result.json", 0
    for rng in map(random.Random, range(300)):
        result = any_result(rng)
        path.write_text(json.dumps(written := {"version": tunings.VERSION, **result.to_json()}))
        assert tunings.read(str(path)) == result
        path.write_text(json.dumps(spoiled(rng, written))[: rng.choice([None, None, None, rng.randrange(80)])])
        try:
            read = tunings.read(str(path))
        except NoTuning:
            refused += 1
        else:
            assert all(set_up.describe() and tunings.as_settings(set_up.session_options) for set_up in read.set_ups)
    assert refused > 200


def test_a_newer_releases_result_is_left_as_it_is(cpu_home, tmp_path, given_turns):
    given_turns(cpu=right(0.001))
    file = cpu_home / "tuned" / f"{tune_model(path := network(tmp_path)).stored}.json"
    file.write_text('{"version": 2}')
    again = tune_model(path)
    assert again.stored is None and again.findings[0].cause == "store-too-new" and file.read_text() == '{"version": 2}'
    with pytest.raises(NoTuning, match="newer release"):
        found(cpu_home, path)


def test_a_budget_that_ends_before_the_first_run_is_not_held_against_the_model(cpu_home, tmp_path):
    [finding] = tune_model(network(tmp_path), budget=0.01).findings
    assert finding.cause is Cause.NOT_CHECKED and "budget of 0.01 s was spent" in finding.summary
    assert "are not cut short" in finding.evidence[0] and "--budget" in finding.remedy


def test_nan_in_the_reference_and_untried_set_ups_are_told(cpu_home, tmp_path, monkeypatch):
    monkeypatch.setattr(Race, "run", lambda self: self.trials.append(Trial(self.trials[0].set_up)))
    tuning = tune_model(network(tmp_path), inputs={"x": FEED["x"] * np.nan})
    assert "NaN or infinity in 'y'" in tuning.findings[0].summary
    assert present.headline(tuning).startswith("Of the set-ups that were tried")
