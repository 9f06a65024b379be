import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
INSTALLED_AS = {"experiments": "domainshift_experiments"}
BUILD = "from setuptools import build_meta; build_meta.build_wheel('dist')"


def test_wheel_holds_every_file_of_every_package_and_no_other(tmp_path):
    packages = [marker.parent.name for marker in ROOT.glob("*/__init__.py")]
    for name in (*packages, "tests"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns(".*"))
    for name in ("LICENSE", "README.md", "pyproject.toml", "setup.py"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "ada/unlisted").mkdir()
    (tmp_path / "ada/unlisted/page.html").touch()
    expected = {
        f"{INSTALLED_AS.get(name, name)}/{file.relative_to(tmp_path / name).as_posix()}"
        for name in packages
        for file in (tmp_path / name).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
    }

    subprocess.run([sys.executable, "-c", BUILD], cwd=tmp_path, check=True)

    (wheel,) = tmp_path.glob("dist/*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
