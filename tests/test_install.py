"""The wheel, unpacked outside the checkout, grades from a folder whose own names clash with ours."""

import json
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.children import ROOT, child_env


def test_a_wheel_grades_from_any_folder(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site, folder = tmp_path / "site", tmp_path / "my földer"
    zipfile.ZipFile(wheel).extractall(site)
    for name in ("sandbox", "problems", "problems/nvfp4_swizzle"):
        (folder / name).mkdir(parents=True)
        (folder / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    submission = site / "grader/bundled/nvfp4_swizzle/submissions/accepted/torch_eager.py"
    env = child_env(site)

    def grade(*args):
        command = [sys.executable, "-m", "grader", *args, "--json"]
        return json.loads(subprocess.run(command, cwd=folder, env=env, capture_output=True, timeout=200).stdout)

    assert Path(grade("problem", "show", "nvfp4_swizzle")["path"]).is_relative_to(site)
    assert grade(submission, "--problem", "nvfp4_swizzle", "--mode", "test", "--device", "cpu")["verdict"] == "accepted"
    (folder / "cheat.py").write_text("from grader.bundled.relu.submissions.accepted.torch_eager import relu\n")
    cheat = grade("cheat.py", "--problem", "relu", "--mode", "test", "--device", "cpu")
    assert cheat["verdict"] == "build_error"
    assert "No module named 'grader.bundled.relu'" in cheat["message"]
    assert (site / "grader/referee/timing/kernels.cu").exists()
    for name in ("board/templates/page.html", "report/pages/templates/ranks.html", "report/pages/static/site.css"):
        assert (site / "grader" / name).exists()
