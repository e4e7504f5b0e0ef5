"""The examples of docs/python.md run, one after another."""

import re


def test_the_examples_run(checkout):
    blocks = re.findall(r"^```python\n(.*?)^```", (checkout / "docs/python.md").read_text(), re.M | re.S)
    names = {}
    exec("".join(blocks), names)
    assert names["found"].x.round(3).tolist() == [1, 3] and names["run"].status == "finished"
