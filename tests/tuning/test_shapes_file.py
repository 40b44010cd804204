"""A shapes file, however it was saved, gives the same shapes or an error with the line."""

import random
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.tuning.shapes import GemmShape, read_shapes

SHAPES = [GemmShape(m=64, n=32, k=128, batch=1), GemmShape(m=1024, n=3136, k=576, batch=2)]


def read(folder, text, encoding="utf-8"):
    (folder / "shapes.csv").write_bytes(text.encode(encoding))
    return read_shapes(folder / "shapes.csv")


@pytest.mark.parametrize(
    "text",
    [
        "64,32,128,1\n1024,3136,576,2",
        "64,32,128,1\r1024,3136,576,2\r",
        "\ufeffsep=;\r\nM;N;K;B;;\r\n64,0;32;128;1;;\r\n;;;;;\r\n1024;3136;576;2;;\r\n",
        "# From M N K B of a network\n\n\t64,\t32, 128 ,1\t# first\n#1,1,1,1\n1024 3136  576 2\n",
        "batch,k,n,m\n# M,N,K,B\n1,128,32,64\n2,576,3136,1024\n",
        ',M,N,K,B,note\n0,64,32,128,1,"a, b"\n1,1024.0,3136,576,2,\n',
    ],
)
def test_forms(tmp_path, text):
    assert read(tmp_path, text) == SHAPES


def test_numpy_puts_the_header_in_a_comment(tmp_path):
    np.savetxt(tmp_path / "shapes.txt", np.array(SHAPES)[:, ::-1], header="B K N M")
    assert read_shapes(tmp_path / "shapes.txt") == SHAPES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("6A,32,128,1\n1,1,1,1", "line 1: M is '6A'"),
        ("M,N,J,B\n1,1,1,1", "line 1: M is 'M'"),
        ("M,N,K,B,M\n1,1,1,1,2", "line 1: the cells are"),
        ("\n# note\n64,32,128", "line 3: the cells are ['64', '32', '128']"),
        ("3,136,32,128,1", "line 1: the cells are"),
        ("1,024,32,128", "line 1: N is '024', which is ambiguous"),
        ("1.024,32,128,1", "line 1: M is '1.024', which is ambiguous"),
        ("64;1.000;128;1", "line 1: N is '1.000', which is ambiguous"),
        ('64,32,"1,024",1', "line 1: K is '1,024', which is ambiguous"),
        ("1.25E+04,32,128,1", "line 1: M is '1.25E+04', which is ambiguous"),
        ("1,1,1,1\r\n64,32,128,0", "line 2: B is '0'"),
        ("64,-32,128,1", "line 1: N is '-32'"),
        ("64,32.5,128,1", "line 1: N is '32.5'"),
        ("64,,128,1", "line 1: N is ''"),
        ("M\tN\tK\tB\tms\n\t32\t128\t1\t5", "line 2: M is ''"),
        ("1,1,1,1\n#REF!,32,128,1", "line 2: M is '#REF!'"),
        ("1,1,1,1\n#N/A,32,128,1", "line 2: M is '#N/A'"),
        ("1,1,1,1\n####,32,128,1", "line 2: M is '####'"),
        ("M,N,K,B\n", "has no shapes"),
    ],
)
def test_errors(tmp_path, text, message):
    with pytest.raises(lw.Error, match=rf"shapes\.csv,? {re.escape(message)}"):
        read(tmp_path, text)


def test_unreadable_files(tmp_path):
    with pytest.raises(lw.Error, match="line 2: this is not UTF-8"):
        read(tmp_path, "1,1,1,1\n# Größe\n", "latin-1")
    with pytest.raises(lw.Error, match=r"cannot read .*absent\.csv"):
        read_shapes(tmp_path / "absent.csv")


def test_random_spellings(tmp_path):
    rng = random.Random(0)
    for _ in range(200):
        shapes = [tuple(rng.randrange(1, 20000) for _ in range(4)) for _ in range(3)]
        order, rows = rng.sample(range(4), 4), [rng.choice(["MNKB", "mnkb"]), *shapes]
        delimiter, cell = rng.choice([",", ";", "\t", " ", ", ", "; "]), rng.choice(["{}", '"{}"'])
        lines = [delimiter.join(cell.format(row[i]) for i in order) for row in rows]
        lines = [line + delimiter * rng.randrange(3) for line in lines]
        lines.insert(rng.randrange(5), rng.choice(["", "  ", '# a "remark, 1;2', "########"]))
        text = rng.choice(["\n", "\r\n"]).join(lines)
        assert read(tmp_path, text, rng.choice(["utf-8", "utf-8-sig"])) == shapes, text
