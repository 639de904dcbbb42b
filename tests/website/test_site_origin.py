"""The site names a repository only if a reader would find its very code there."""

import subprocess
from pathlib import Path
from zipfile import ZipFile

import pytest
from book.origin import PARTS, Origin, git, public

ROOT = Path(__file__).parents[2]


def commit(root):
    git(root, "add", "--all")
    git(root, "-c", "user.name=t", "-c", "user.email=t@example.invalid", "commit", "--no-gpg-sign", "-m", "A step")


@pytest.fixture
def clone(tmp_path):
    subprocess.run(["git", "init", "--quiet", "first"], check=True)
    Path("first/README.md").write_text("committed")
    commit(tmp_path / "first")
    subprocess.run(["git", "clone", "--quiet", "first", "clone"], check=True)
    return tmp_path / "clone"


def archived(origin):
    origin.write_archive(Path("code.zip"))
    with ZipFile("code.zip") as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


@pytest.mark.parametrize(
    ("remote", "shown"),
    [
        ("https://example.invalid/a/b.git", "https://example.invalid/a/b.git"),
        ("https://me:se@cret@example.invalid:8443/a/b?token=secret", "https://example.invalid:8443/a/b"),
        ("git@example.invalid:a/b.git", "git@example.invalid:a/b.git"),
        ("ssh://git@example.invalid/a/b", "ssh://git@example.invalid/a/b"),
        ("me@laptop:code/cvu", ""),
        ("/home/me/cvu", ""),
        ("file:///home/me/cvu", ""),
        ("https://example.invalid/a;ls", ""),
        ("", ""),
    ],
)
def test_an_address_gives_nothing_private_away(remote, shown):
    assert public(remote) == shown


def test_a_repository_is_named_until_the_code_differs_from_it(clone):
    assert Origin.of(clone) == Origin(clone, git(clone, "rev-parse", "HEAD"))  # its remote is a folder
    git(clone, "remote", "set-url", "origin", "https://token@example.invalid/a/b")
    (clone / "scores.csv").write_text("private")
    assert Origin.of(clone).repository == "https://example.invalid/a/b"

    (clone / "README.md").write_text("edited")
    edited = Origin.of(clone)
    assert edited.is_edited and not edited.repository
    assert archived(edited) == {f"cvu-{edited.commit[:7]}-edited/README.md": "edited"}

    commit(clone)  # and not pushed
    assert Origin.of(clone) == Origin(clone, git(clone, "rev-parse", "HEAD"))


def test_the_commands_for_a_repository_check_out_the_commit(tmp_path):
    how_to_get = pytest.importorskip("book.downloads").how_to_get
    said = how_to_get(Origin(tmp_path, "ab" * 20, repository="https://example.invalid/a/b"), tmp_path, "README")
    assert "<https://example.invalid/a/b>" in said and ".zip" not in said
    assert "git clone https://example.invalid/a/b cvu\ncd cvu\ngit checkout abababababab\n" in said


def test_a_copy_without_git_claims_no_commit_and_packs_only_the_project(clone):
    for name in ["cvu/a.py", "cvu/__pycache__/a.pyc", "my-model/weights", "scores.csv"]:
        (clone / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / "copy" / name).write_text("x")
    origin = Origin.of(clone / "copy")
    assert not origin.commit and list(archived(origin)) == ["cvu/cvu/a.py"]
    git(clone / "copy", "init")  # with no commit yet
    assert Origin.of(clone / "copy") == origin


def test_those_parts_are_the_whole_project():
    assert {path.relative_to(ROOT).parts[0] for path in Origin.of(ROOT).files()} == set(PARTS)
