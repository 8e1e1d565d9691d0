"""What `pip install .` gives."""

import os
import shutil
import subprocess
import sys
import zipfile

BUILD = "from setuptools.build_meta import build_wheel; build_wheel('dist')"


def test_the_wheel_holds_every_file_under_one_name_and_works_beside_a_users_folders(
    request, tmp_path
):
    root, source, site = request.config.rootpath, tmp_path / "source", tmp_path / "site"
    homes = {"rlcore": "rlcore", "envs": "rlcore/envs", "configs": "rlcore/configs"}
    expected = set()
    for folder, home in homes.items():
        shutil.copytree(
            root / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
        files = (file for file in (source / folder).rglob("*") if file.is_file())
        expected |= {f"{home}/{file.relative_to(source / folder).as_posix()}" for file in files}
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(root / name, source)
    subprocess.run([sys.executable, "-c", BUILD], cwd=source, check=True, capture_output=True)

    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    for folder in ("envs", "configs"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "__init__.py").write_text("raise ImportError('the wrong package')")
    code = (
        "import rlcore.envs; from rlcore.app.train import train; "
        "print(rlcore.envs.__file__); train(['--cfg', 'job'])"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}
    ).decode()
    assert printed.startswith(str(site / "rlcore" / "envs" / "__init__.py"))
    assert "name: lane" in printed
