import gzip
import io
import lzma
import shutil
import sqlite3
import tarfile
import zipfile
from contextlib import closing, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernelwatch.ingest.errors import DamagedFileError, InputError, NoKernelsError, UnrecognisedFileError
from kernelwatch.ingest.readers import read_file
from tests.readers.database_files import KERNEL, database, fill, nsys_tables, rocpd_tables, timings

LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"


@pytest.mark.parametrize("name", ["a?mode=rw#b%41 é.sqlite", "report.nsys-rep", "file:x"])
def test_a_wal_mode_file_under_any_name_leaves_its_folder_alone(tmp_path, name):
    with closing(sqlite3.connect(tmp_path / "made")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        fill(connection, nsys_tables())
    path = (tmp_path / "made").rename(tmp_path / name)
    before = path.read_bytes(), tmp_path.stat().st_mtime_ns
    assert timings(read_file(path.relative_to(tmp_path))) == [("axpy", 250)]
    assert (path.read_bytes(), tmp_path.stat().st_mtime_ns) == before


def test_rows_still_in_the_write_ahead_log_are_read(tmp_path):
    left = tmp_path / "left"
    left.mkdir()
    with closing(sqlite3.connect(database(tmp_path / "r.db", nsys_tables()))) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(f"INSERT INTO {KERNEL} VALUES (400, 409, 0, 2, 0, 1)")
        connection.commit()
        for name in ("r.db", "r.db-wal"):
            shutil.copy(tmp_path / name, left)
    before = {file: file.read_bytes() for file in left.iterdir()}
    assert timings(read_file(left / "r.db")) == [("axpy", 250), ("axpy", 9)]
    assert {file: file.read_bytes() for file in left.iterdir()} == before


def test_gzipped(tmp_path):
    (tmp_path / "r.gz").write_bytes(gzip.compress(database(tmp_path / "r", nsys_tables()).read_bytes()))
    assert timings(read_file(tmp_path / "r.gz")) == [("axpy", 250)]


@pytest.mark.parametrize("length", [16, 99, 4096, -4096, -1])
def test_truncated(tmp_path, length):
    path = database(tmp_path / "r.sqlite", nsys_tables())
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(DamagedFileError, match="truncated"):
        read_file(path)


@pytest.mark.parametrize("page", [1, 3, 7, -1])
def test_a_lost_page_is_never_a_shorter_trace(tmp_path, page):
    path = database(tmp_path / "r.sqlite", nsys_tables(*[(100, 350, 0, 1, 1 << 24, 1)] * 2000))
    data = bytearray(path.read_bytes())
    first = page * 4096 % len(data)
    data[first : first + 4096] = bytes(4096)
    path.write_bytes(data)
    with pytest.raises(DamagedFileError, match="corrupt"):
        read_file(path)


def test_another_program_s_database(tmp_path):
    with pytest.raises(UnrecognisedFileError):
        read_file(database(tmp_path / "results.db", {"a(x)": [(1,)], "ops(name)": []}))


def test_nvprof(tmp_path):
    with pytest.raises(NoKernelsError, match=r"nvprof.*nsys profile"):
        read_file(database(tmp_path / "r.nvvp", {"StringTable(_id_, value)": [], f"{KERNEL}(name)": []}))


def zipped(member):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(member, "x")
    return data.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("r.pftrace", b"\n\x02ab", "Perfetto.*--output-format"),
        ("report.qdstrm", b"\1\2", "never converted.*QdstrmImporter"),
        ("r.nsys-rep", LFS, "git lfs pull"),
        ("r.pftrace", LFS, "git lfs pull"),
        ("r.csv", LFS, "git lfs pull"),
        ("profile", b"NVR\0\2\0\0\0", "Nsight Compute.*ncu --import"),
        ("r.tar", tarfile.TarInfo("r.csv").tobuf(), "tar xf"),
        ("r.tgz", gzip.compress(tarfile.TarInfo("r.csv").tobuf(tarfile.GNU_FORMAT)), "tar xf"),
        ("r.zip", zipped("r.csv"), "unzip"),
        ("r.xlsx", zipped("[Content_Types].xml"), "as CSV"),
        ("r.xz", lzma.compress(b"x"), "unxz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_known_but_unreadable(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(NoKernelsError, match=advice):
        read_file(tmp_path / name)


def test_perfetto_is_known_by_content(corpus, tmp_path):
    shutil.copy(corpus / "amd/rocprofv3/pawsey-trace/output_results.pftrace", tmp_path / "trace")
    with pytest.raises(NoKernelsError, match="Perfetto"):
        read_file(tmp_path / "trace")


SEEDS = [
    nsys_tables()
    | {
        "CUPTI_ACTIVITY_KIND_MEMCPY(start, end, bytes, copyKind)": [(0, 5, 64, 1)],
        "TARGET_INFO_GPU(id, name, computeMajor, smCount)": [(0, "A", 8, 108), (1, "B", 7, 40)],
        "TARGET_INFO_SESSION_START_TIME(utcEpochNs)": [(10**18,)],
    },
    rocpd_tables() | {"rocpd_memory_copy_a1(start, end, name_id, size, dst_agent_id)": [(1, 3, 1, 64, 7)]},
    {"KERN(KernelName, `gpu-id`, grd, wgr, BeginNs, EndNs)": [('"axpy"', 1, 64, 64, 5, 9)]},
    {
        "rocpd_string(id, string)": [(1, "axpy"), (2, "KernelExecution")],
        "rocpd_op(id, start, end, description_id, opType_id)": [(1, 10, 30, 1, 2)],
    },
]
VALUES = st.sampled_from([None, 0, -1, 2**63 - 1, -(2**63), 1.5, float("inf"), "", "x'", b"\xff"])


@settings(max_examples=60)
@given(st.sampled_from(SEEDS), st.data())
def test_mutated_databases_raise_only_input_errors(tmp_path_factory, seed, data):
    tables = {table: [list(row) for row in rows] for table, rows in seed.items()}
    cells = [(row, column) for rows in tables.values() for row in rows for column in range(len(row))]
    for index, value in data.draw(st.lists(st.tuples(st.integers(0, len(cells) - 1), VALUES), max_size=3)):
        row, column = cells[index]
        row[column] = value
    path = tmp_path_factory.getbasetemp() / "mutated.db"
    path.unlink(missing_ok=True)
    content = bytearray(database(path, tables).read_bytes())
    filled = [position for position, byte in enumerate(content) if byte]
    for index, byte in data.draw(
        st.lists(st.tuples(st.integers(0, len(filled) - 1), st.integers(0, 255)), max_size=2)
    ):
        content[filled[index]] = byte
    path.write_bytes(content)
    with suppress(InputError):
        assert (read_file(path).launches["duration_ns"] >= 0).all()
