import platform

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.redact import redact, redact_url, safe_address, safe_setting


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
        ("/mnt/c/Users/Ann Lee", "/mnt/c/Users/<user>"),
        (r"C:\Users\ann van der berg;C:\x", r"C:\Users\<user>;C:\x"),
        (r"'C:\Users\Lee, Ann O'Neil' is full", r"'C:\Users\<user>' is full"),
        (r"C:\Users\Ann Lee cannot be used.", r"C:\Users\<user> cannot be used."),
        ("/home/Ann Lee/lib:/Users/Jo Ann Lee", "/home/<user>/lib:/Users/<user>"),
        (
            "cwd=/home/sam python=/usr/bin/python /home/kim /tmp",
            "cwd=/home/<user> python=/usr/bin/python /home/<user> /tmp",
        ),
        ("via http://me:Pa ss#1@proxy.example:8080, twice", "via http://****@proxy.example:8080, twice"),
        ("proxy=me:letmein@proxy.example:8080", "proxy=****@proxy.example:8080"),
        ("(https://dl.example/TOKEN/simple/): 404", "(https://dl.example): 404"),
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
        "Install https://aka.ms/vc14/vc_redist.x64.exe.",
        "http://mirror.example:81: refused for sam@corp",
        "std::string@GLIBCXX_3.4",
    ],
)
def test_other_text_is_kept(text):
    assert redact(text) == text


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://sam:p@ss@mirror.example/simple/", "https://****@mirror.example"),
        ("https://sam:a/b@mirror.example/simple/", "https://****@mirror.example"),
        ("http://t0ken@proxy.example:8080", "http://****@proxy.example:8080"),
        ("https://dl.example/TOKEN/acme/simple/", "https://dl.example"),
        ("https://x.example?odd=f00#bar", "https://x.example"),
        ("http://[::1]:81/TOKEN", "http://[::1]:81"),
        ("https://TOK/EN@mirror.example/simple", "https://****"),
        ("https://sam:1234/5@mirror.example", "https://****"),
        ("http://proxy.example:8080:sam:secret", "http://****"),
        ("file:///home/pat/wheels", "file:///home/pat/wheels"),
    ],
)
def test_an_address_keeps_only_its_scheme_and_host(url, expected):
    assert safe_address(url) == redact_url(url) == redact_url(expected) == expected


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (r"CORP\me:Pa ss#1@proxy.example:8080", "****@proxy.example:8080"),
        (r".\Ann Lee:secret@proxy.example", "****@proxy.example"),
        ("me:secret", "****"),
        ("https://a.example/T1/ own=https://me:T2@b.example/T3", "https://a.example https://****@b.example"),
    ],
)
def test_a_setting_keeps_only_schemes_and_hosts(value, expected):
    assert safe_setting(value) == expected


def test_the_login_of_a_proxy_that_is_set_is_found_in_any_text(monkeypatch):
    monkeypatch.setenv("https_proxy", r"CORP\Ann Lee:Pa ss#1@proxy.example")
    assert redact(r"cannot parse CORP\Ann Lee:Pa ss#1@proxy.example") == "cannot parse ****@proxy.example"


@settings(derandomize=True, max_examples=100, database=None)
@given(st.text("XYZ!$%&*+=@:~", min_size=1))
def test_no_part_of_a_password_survives(password):
    assert redact(f"GET https://sam:{password}@mirror.example/x failed") == "GET https://****@mirror.example failed"


@given(st.sampled_from(["", "https://"]), *[st.text("XY7 /\\?#@:'\"[%.=", max_size=8)] * 2)
def test_no_part_of_a_login_survives_in_a_setting(scheme, user, password):
    shown = safe_setting(f"{scheme}X{user}:{password}@mirror.example/Y/")
    assert not set(shown) & set("XY7")
