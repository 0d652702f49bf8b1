"""How findings are printed."""

from ortdoctor.actions import Action, Command
from ortdoctor.cli.output import print_findings
from ortdoctor.findings import Cause, error


def printed(capsys, *actions):
    print_findings(
        [error(Cause.HANG, f"Fault {number}.").advising("Wait.", *own) for number, own in enumerate(actions)]
    )
    return capsys.readouterr().out.split("\n\n")


def test_a_shared_command_follows_the_first_finding_and_each_keeps_its_way_by_hand(capsys):
    fixes = ([Action(Command.FIX, "env", by_hand=f"pip install {name}")] for name in "ab")
    first, second, last = printed(capsys, *fixes, [])
    assert first.endswith("  > Wait. Then run: ortdoctor fix env\n    Or, by hand: pip install a")
    assert second.endswith("  > Wait. The `fix` command above serves here too.\n    By hand: pip install b")
    assert last.endswith("  > Wait.\n")


def test_a_command_that_differs_or_does_not_end_a_finding_is_printed(capsys):
    cpu, other = Action(Command.SETUP, pack="cpu"), Action(Command.SETUP, pack="webgpu")
    first, second, last = printed(capsys, [other, cpu], [cpu], [other])
    assert "--pack webgpu" in first and "--pack cpu" in first
    assert "--pack cpu" not in second and "--pack webgpu" in last
