import platform

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.redact import redact, redact_url


@pytest.fixture(autouse=True)
def own_names(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "tower-9.corp.example")
    for variable in ("USER", "LOGNAME", "USERNAME"):
        monkeypatch.setenv(variable, "pat")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, "/srv/people/p123")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (r"C:\Users\Sam O'Neil\app\a.dll", r"C:\Users\<user>\app\a.dll"),
        (r'"c:\\users\\sam\\app"', r'"c:\\users\\<user>\\app"'),
        (r"in D:/Users/sam and more", r"in D:/Users/<user> and more"),
        (r"PATH=C:\Users\sam;C:\Windows\System32", r"PATH=C:\Users\<user>;C:\Windows\System32"),
        ("/mnt/c/Users/Sam Lee/x", "/mnt/c/Users/<user>/x"),
        ("/home/sam/.local:/home/kim", "/home/<user>/.local:/home/<user>"),
        (r"\\nas-1\share\m.onnx", r"\\<host>\share\m.onnx"),
        ("GPU=0 ; hostname=DESK-1 ; file=a.cc", "GPU=0 ; hostname=<host> ; file=a.cc"),
        ("sam@box:~/app$ run", "<user>@<host>:~/app$ run"),
        ("/srv/people/p123/venv", "~/venv"),
        ("/tmp/pytest-of-pat/x on TOWER-9", "/tmp/pytest-of-<user>/x on <host>"),
        ("token hf_" + "a" * 30, "token ****"),
        ("Authorization: Bearer abc.def", "Authorization: Bearer ****"),
    ],
)
def test_names_and_secrets_are_hidden(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "the path is incompatible",
        r"C:\Users\Public\a.dll",
        "/usr/lib/libcudnn.so.9",
        "https://example.org/a@1.0?page=2",
    ],
)
def test_other_text_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://sam:p@ss@mirror.example/simple/", "https://****@mirror.example/simple/"),
        ("https://sam:a/b@mirror.example/simple/", "https://****@mirror.example/simple/"),
        ("http://t0ken@proxy.example:8080", "http://****@proxy.example:8080"),
        (
            "https://x.example/a.whl?X-Amz-Signature=f00&v=1#sha256=ab",
            "https://x.example/a.whl?X-Amz-Signature=****&v=1#sha256=ab",
        ),
        ("http://x.example:81/a@b", "http://x.example:81/a@b"),
        ("file:///home/pat/wheels", "file:///home/pat/wheels"),
    ],
)
def test_an_address_loses_only_its_credentials(url, expected):
    assert redact_url(url) == expected


@settings(derandomize=True, max_examples=100, database=None)
@given(st.text("XYZ!$%&*+=@:~", min_size=1))
def test_no_part_of_a_password_survives(password):
    assert redact(f"GET https://sam:{password}@mirror.example/x failed") == "GET https://****@mirror.example/x failed"
