"""What the emulation says will load is what glibc's loader loads."""

import os
import random
import subprocess
from pathlib import Path

import pytest

from ortdoctor.binaries.library import read_library
from ortdoctor.platforms.loader.disk import Disk
from ortdoctor.platforms.loader.glibc import GlibcProcess, read_cache
from tests.support.binaries import ARM64, X64, X86, write_elf

# Opens each argument, then lists what is loaded. With "+" before it, the last library opens it, by name.
HOST = r"""
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
static int show(struct dl_phdr_info *info, size_t size, void *unused) { return puts(info->dlpi_name) < 0; }
int main(int count, char **names) {
    void *last = 0;
    for (int i = 1; i < count; i++) {
        void *(*open_it)(const char *) = *names[i] == '+' ? dlsym(last, "open_it") : 0;
        if (!(last = open_it ? open_it(names[i] + 1) : dlopen(names[i], RTLD_NOW))) return 1;
    }
    return dl_iterate_phdr(show, 0);
}
"""
OPENER = "#include <dlfcn.h>\nvoid *open_it(const char *name) { void *volatile it = dlopen(name, 2); return it; }"
TAGS = {"rpath": "--disable-new-dtags", "runpath": "--enable-new-dtags"}
FOLDERS = ("a", "b", "c", "ö d")
NAMES = ("libone.so.1", "libtwo.so.2", "libthree.so.3", "libfour.so.4")


def compile_c(source, output, tag, *options):
    search = [f"-Wl,{TAGS[tag]},-rpath,$ORIGIN/../a"] if tag else []
    subprocess.run(["cc", "-o", output, "-xc", "-", "-ldl", *search, *options], input=source.encode(), check=True)
    return output


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    hosts = {tag: compile_c(HOST, folder / f"host-{tag}", tag) for tag in (None, *TAGS)}
    return hosts, {tag: compile_c(OPENER, folder / f"lib{tag}.so", tag, "-shared", "-fPIC") for tag in (None, *TAGS)}


def lay_out(root, chance):
    def search_path():
        forms = ("$ORIGIN/../{}", "${{ORIGIN}}/../{}", f"{root}/{{}}", "$ORIGIN/gone/../../{}")
        return ":".join(chance.choice(forms).format(name) for name in chance.sample(FOLDERS, chance.randint(1, 3)))

    def library(path, later):
        paths = {tag: search_path() for tag in TAGS if chance.random() < 0.4}
        write_elf(path, [name for name in later if chance.random() < 0.5], **paths)

    for folder in FOLDERS:
        (root / folder).mkdir()
        for index, name in enumerate(NAMES):
            path, draw = root / folder / name, chance.random()
            if draw < 0.6:
                library(path, NAMES[index + 1 :])
            elif draw < 0.68:
                write_elf(path, machine=chance.choice((X86, ARM64)))
            elif draw < 0.71:
                path.write_text("not a library, but long enough to be taken for the start of one" * 2)
            elif draw < 0.8:
                path.symlink_to(chance.choice((name, "nowhere")))
    library(root / "top" / "libtop.so", NAMES)


def compare(root, host, arguments, environment):
    """Whether it loaded, having checked that the prediction was right."""
    real = subprocess.run([host, *arguments], env=environment, capture_output=True, text=True)
    process = GlibcProcess(Disk(fold_case=False), X64, read_library(host), environment, Path("/"))
    last = process.open(host, "program").library
    for index, argument in enumerate(map(str, arguments)):
        if argument.startswith("+"):
            last = process.open_name(argument[1:], str(index), last).library
        else:
            last = process.open(Path(argument), str(index)).library
    assert any(load.failed for load in process.loads) == bool(real.returncode), root
    if real.returncode == 0:
        predicted = {os.path.realpath(load.library.path) for load in process.loads} - {str(host)}
        assert predicted == {
            os.path.realpath(line) for line in real.stdout.splitlines() if ".so" in line and "vdso" not in line
        }, root
    return real.returncode == 0


def test_generated_layouts_load_as_predicted(tmp_path, built):
    hosts, openers = built
    outcomes = []
    for seed in range(400):
        chance, root = random.Random(seed), tmp_path / str(seed)
        root.mkdir()
        lay_out(root, chance)
        host, opener = root / "top" / "host", root / "top" / "libopener.so"
        os.link(chance.choice(list(hosts.values())), host)
        os.link(chance.choice(list(openers.values())), opener)
        listed = [str(root / name) for name in chance.sample(FOLDERS, chance.randint(0, 3))]
        environment = {"LD_LIBRARY_PATH": chance.choice(":;").join(listed)}
        arguments = [root / "top" / "libtop.so"]
        if chance.random() < 0.3:
            arguments.insert(0, root / chance.choice(FOLDERS) / chance.choice(NAMES))
        if chance.random() < 0.4:
            arguments += [opener, f"+{chance.choice(NAMES)}"]
        outcomes.append(compare(root, host, arguments, environment))
    assert outcomes.count(True) > 100 and outcomes.count(False) > 50


def test_an_empty_entry_means_the_current_folder(tmp_path, built, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_elf(tmp_path / "libone.so.1")
    top = write_elf(tmp_path / "top" / "libtop.so", ["libone.so.1"])
    assert compare(tmp_path, built[0][None], [top], {"LD_LIBRARY_PATH": "/nowhere:"})
    assert not compare(tmp_path, built[0][None], [top], {"LD_LIBRARY_PATH": ""})


def test_the_cache_is_read_as_ldconfig_prints_it():
    printed = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True, check=True).stdout
    rows = {
        (line.split()[0], line.split(" => ")[1])
        for line in printed.splitlines()
        if "=>" in line and "hwcap" not in line
    }
    assert {(name, path) for name, paths in read_cache(Path("/etc/ld.so.cache")).items() for path in paths} == rows


def test_a_damaged_cache_is_no_cache(tmp_path):
    (tmp_path / "cache").write_bytes(Path("/etc/ld.so.cache").read_bytes()[:100])
    assert read_cache(tmp_path / "cache") == {}
