"""NumPy's and SciPy's .npz files."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from systems import error, lapack, stored

RANDOM = np.random.default_rng(1)
A = RANDOM.standard_normal((12, 6)) * (RANDOM.random((12, 6)) < 0.6)
B = RANDOM.standard_normal((12, 2))


def assert_solves(easgd, *words, a=A, b=B[:, 0], ranks=0):
    easgd.run("solve", *words, "--force", ranks=ranks)
    assert error(stored(), lapack(a, b)) < 1e-12


@pytest.mark.parametrize("layout, compressed, ranks", [("csr", True, 2), ("csr", False, 0), ("csc", True, 0),
                                                       ("coo", False, 3), ("bsr", True, 0), ("dia", True, 0)])
def test_every_layout_of_scipy(easgd, layout, compressed, ranks):
    matrix = sparse.csr_matrix(A)
    matrix = matrix.tobsr((2, 3)) if layout == "bsr" else matrix.asformat(layout)
    sparse.save_npz("a.npz", matrix, compressed)
    np.savez_compressed("b.npz", B[:, 0])
    assert_solves(easgd, "a.npz", "--rhs", "b.npz", ranks=ranks)


def test_repeated_coordinates_are_summed_and_b_may_lie_beside_them(easgd):
    rows, columns = np.nonzero(A)
    np.savez("a.npz", format="coo", shape=A.shape, data=np.tile(A[rows, columns] / 2, 2),
             coords=np.tile([rows, columns], 2), b=B)
    assert_solves(easgd, "a.npz", b=B)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_found_by_name(easgd, save):
    save("usual.npz", A=np.asfortranarray(A), b=B[:, 0].astype(">f8"), x=np.ones(6))
    assert_solves(easgd, "usual.npz")
    Path("usual.gz").write_bytes(gzip.compress(Path("usual.npz").read_bytes()))
    assert_solves(easgd, "usual.gz")
    save("unnamed.npz", A.T, B[:, 0])
    assert_solves(easgd, "unnamed.npz", "--transpose")
    save("own.npz", design=A, u=B[:, 0], v=B[:, 1], w=np.arange(12))
    roots = np.sqrt(np.arange(12))[:, None]
    assert_solves(easgd, "own.npz", "--x", "design", "--y", "u", "--y", "v", "--weights", "w", a=roots * A,
                  b=roots * B)
    easgd.run("predict", "run.h5", "own.npz", "--out", "p.csv", "--force")
    assert Path("p.csv").read_text().startswith("prediction_u,prediction_v")
    assert "--x; it holds design, u, v, w" in easgd.refusal("solve", "own.npz", "--force")


def test_training_data_with_classes_in_words(easgd):
    np.savez_compressed("a.npz", images=np.ones((12, 2, 3), np.uint8), labels=["cat", "dog"] * 6)
    shown = easgd.json("show", "a.npz")
    assert shown["axes"] == [2, 3] and [each["name"] for each in shown["classes"]] == ["cat", "dog"]


def test_the_64_bit_fields_of_a_large_archive(easgd, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 100)
    np.savez_compressed("a.npz", x=A, y=B[:, 0])
    assert b"PK\6\6" in Path("a.npz").read_bytes()
    assert_solves(easgd, "a.npz")


CSC = {"format": "csc", "shape": (2, 2), "data": [1.0, 2], "indices": [0, 1], "indptr": [0, 1, 2],
       "b": [1, 2]}


@pytest.mark.parametrize("change, cause", [
    ({"indices": [0, 2]}, "(2, 1) is outside"), ({"indptr": [0, 3, 2]}, "do not fit"),
    ({"data": [1, np.nan]}, "NaN"), ({"data": [1j, 2]}, "not plain numbers"),
    ({"format": "csr", "indices": [0, -1]}, "outside the 2 columns"), ({"b": [1, 2, 3]}, "b has 3 values"),
    ({"shape": (2,)}, "1 axes"), ({"format": "lil"}, "no whole CSR")])
def test_refusals(easgd, change, cause):
    np.savez("a.npz", **CSC | change)
    assert cause in easgd.refusal("solve", "a.npz")


def test_damage_is_noticed(easgd):
    np.savez_compressed("a.npz", x=A, y=B)
    whole = Path("a.npz").read_bytes()
    for damaged in whole[:-30], whole[:200] + bytes([whole[200] ^ 1]) + whole[201:]:
        Path("a.npz").write_bytes(damaged)
        assert "damaged" in easgd.refusal("solve", "a.npz")
    with zipfile.ZipFile("book.xlsx", "w") as book:
        book.writestr("sheet.xml", "<a/>")
    assert "without NumPy arrays" in easgd.refusal("solve", "book.xlsx")
