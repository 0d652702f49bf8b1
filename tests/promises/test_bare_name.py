"""An unrelated package is published as `ortdoctor`, so nothing may send a reader to it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# Not a path to it, and not followed by `@ ADDRESS`, which says where to get it.
_NAME = r"""[`"']?(?<![\w/\\.=-])ortdoctor(?![\w/\\-]|\.\w)(?!(\[[\w,]*\])? ?@)"""
_INSTALLER = r"(pip3?|pipx|uv|uv tool|poetry|pdm|conda|mamba|micromamba) (install|add|run|download)|uvx"
ADVICE = re.compile(
    rf"""\b({_INSTALLER})( +["']?[\w=<>\[\]-]+["']?)*? +{_NAME}"""
    rf"|\b(depends?|depending|dependency)\s+on\s+{_NAME}"
    rf"|\badd\s+{_NAME}\S*\s+(to|as)\s[^.]*(dependenc|requirements)"
    rf"|\b(dependencies|install_requires) ?= ?\[[^\]]*{_NAME}"
    rf"|{_NAME}(\[[\w,]+\](?! ?@)|[=>~]=\d)"
    r"|/project/ortdoctor\b",
    re.IGNORECASE,
)


@pytest.mark.parametrize(
    ("text", "advises"),
    [
        ("pip install ortdoctor", True),
        ('python -m pip install -U numpy "ortdoctor[gpu]"', True),
        ("Run `uv add ortdoctor`.", True),
        ("uvx ortdoctor setup", True),
        ("An app depends on\n`ortdoctor`, not on `onnxruntime`.", True),
        ("Add `ortdoctor` to your requirements.", True),
        ('dependencies = ["numpy", "ortdoctor"]', True),
        ("ortdoctor>=0.1", True),
        ("pip install ./ortdoctor", False),
        ("pip install ortdoctor-0.1.0-py3-none-any.whl", False),
        ('pip install "ortdoctor[gpu] @ file:///clone"', False),
        ("`pip install .` gives you `ortdoctor`", False),
    ],
)
def test_what_counts_as_advice(text, advises):
    assert bool(ADVICE.search(text)) is advises


def test_no_page_or_message_gives_it():
    folders = ("docs", "examples", "packs", "scripts", "src", ".github")
    paths = [
        *ROOT.glob("*.md"),
        ROOT / "bootstrap.py",
        *(path for name in folders for path in (ROOT / name).rglob("*")),
    ]
    texts = {path: path.read_text("utf-8", "replace") for path in paths if path.is_file() and path.suffix != ".pyc"}
    assert [(path.name, found[0]) for path, text in texts.items() for found in ADVICE.finditer(text)] == []


def test_the_readme_warns_of_it():
    assert "published under the name `ortdoctor` is unrelated" in (ROOT / "README.md").read_text("utf-8")
