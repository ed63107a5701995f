"""What the console is made of reaches its users."""

import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[2]
STATIC = ROOT / "pipelines/contextloop/_gateway/static"


def test_the_wheel_has_every_file_and_each_librarys_licence(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        shipped = set(archive.namelist())
    ours = [each for each in STATIC.rglob("*") if each.is_file()]
    licences = [each.with_name(f"{each.stem.split('-')[0]}.LICENSE") for each in STATIC.glob("vendor/*.js")]
    assert licences
    assert {str(each.relative_to(ROOT / "pipelines")) for each in ours + licences} <= shipped
