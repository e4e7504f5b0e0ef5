"""The docs are true of this build: commands run, links lead somewhere, and the options are current."""

import os
import re
from pathlib import Path

import pytest

# Commands that install, build or test: running them here would change the machine or never end.
NOT_RUN = re.compile(r"\b(scripts/\w+|git clone|cmake|apt-get|sudo|micromamba|sbatch)\b|^cd easgd")


def commands(page):
    blocks = re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    lines = "".join(blocks).replace("\\\n", "").splitlines()
    return [line for line in lines if not NOT_RUN.search(line)]


@pytest.mark.parametrize("page", ["README.md", "docs/first-model.md"])
def test_the_commands_shown_run(easgd, run, checkout, build, page):
    for folder in (build, checkout / "configs", checkout / "examples"):
        Path("build" if folder == build else folder.name).symlink_to(folder)
    script = "\n".join(commands(checkout / page))
    assert "easgd " in script
    path = os.pathsep.join([str(build), os.path.dirname(os.environ.get("MPIEXEC", "")), os.environ["PATH"]])
    run("bash", "-euxo", "pipefail", "-c", script, PATH=path)


def test_the_page_of_options_is_current(easgd, checkout):
    page = (checkout / "docs/options.md").read_text()
    assert page == easgd.run("reference", "markdown").stdout, "run: easgd reference markdown >docs/options.md"


def test_links_lead_to_files(checkout):
    broken = [f"{page.name}: {target}" for page in [*checkout.glob("*.md"), *checkout.glob("docs/*.md")]
              for target in re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text())
              if not (page.parent / target).exists()]
    assert not broken
