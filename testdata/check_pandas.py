"""Checks that pandas, with default options, reads kvlens's CSV and Parquet files with the expected types and values."""

import json
import pathlib
import subprocess
import tempfile

import pandas as pd
from pandas.api import types

TRACE_PATH = pathlib.Path(__file__).with_name("agents.jsonl")
STRING_COLUMNS = {"run", "id", "session_id", "status", "cause", "preempted", "tier"}
BOOLEAN_COLUMNS = {"measured", "lookup-async"}
FLOAT_COLUMNS = {"rate-scale"}
GRID_FLAGS = (
    "--limit 60 --vary rate-scale=1,2 --vary tier=none,cpu:9GiB --vary lookup-async=true,false --vary max-num-seqs=4,8"
)
READERS_BY_FILE_NAME = {
    "rows.csv": pd.read_csv,
    "rows.csv.gz": pd.read_csv,
    "rows.parquet": pd.read_parquet,
    "rows.parquet.zst": pd.read_parquet,
}


def run_kvlens(command, flags, *extra_args):
    """Runs a kvlens command on the sample trace, and returns its standard output."""
    args = ["kvlens", command, TRACE_PATH, *flags.split(), *extra_args]
    return subprocess.run(args, check=True, capture_output=True).stdout


def check_frame(frame, expected_rows, has_nullable_integers):
    """Checks the columns, values and types of frame. Without nullable integers, a column with nulls has floats."""
    assert list(frame.columns) == list(expected_rows[0]), frame.columns
    for name, column in frame.items():
        expected_values = [row[name] for row in expected_rows]
        assert [None if pd.isna(value) else value for value in column] == expected_values, name
        if name in STRING_COLUMNS:
            assert types.is_string_dtype(column.dropna()), (name, column.dtype)
        elif name in BOOLEAN_COLUMNS:
            assert types.is_bool_dtype(column), (name, column.dtype)
        elif name in FLOAT_COLUMNS or None in expected_values and not has_nullable_integers:
            assert types.is_float_dtype(column), (name, column.dtype)
        else:
            assert types.is_integer_dtype(column), (name, column.dtype)


def flatten_steps(steps):
    """Yields one row for each scheduled request of each step, as in the CSV and Parquet files."""
    for step in steps:
        step_fields = {name: value for name, value in step.items() if name != "scheduled"}
        step_fields["preempted"] = json.dumps(step["preempted"], separators=(",", ":"))
        for request_id, token_count in step["scheduled"]:
            yield {**step_fields, "id": request_id, "tokens": token_count}


def check_row_files(output_directory):
    for command, flags, output_flag in [
        ("simulate", "", "--requests-out"),
        ("simulate", "--max-model-len 20000", "--requests-out"),  # rejected requests have null times
        ("simulate", "--limit 150 --num-gpu-blocks 3000 --long-prefill-token-threshold 512", "--steps-out"),
        ("analyze", "", "--requests-out"),
        ("sweep", GRID_FLAGS, "--requests-out"),
        ("compare", "--limit 9 --vary rate-scale=1,2", "--steps-out"),
    ]:
        expected_rows = [json.loads(line) for line in run_kvlens(command, flags, output_flag, "-").splitlines()]
        if output_flag == "--steps-out":
            expected_rows = list(flatten_steps(expected_rows))
        for file_name, read_frame in READERS_BY_FILE_NAME.items():
            path = f"{output_directory}/{file_name}"
            run_kvlens(command, flags, output_flag, path)
            check_frame(read_frame(path), expected_rows, has_nullable_integers=read_frame is pd.read_parquet)


def check_sweep_summary(output_directory):
    path = f"{output_directory}/sweep.csv"
    runs = json.loads(run_kvlens("sweep", GRID_FLAGS + " --slo ttft_ms.p50<900 --format json -o", path))["runs"]
    frame = pd.read_csv(path)
    assert list(frame["ttft_ms.p99"]) == [run["report"]["ttft_ms"]["p99"] for run in runs]
    assert list(frame["meets_slo"]) == [run["meets_slo"] for run in runs]
    expected_dtype_kinds = {
        "rate-scale": "f",
        "max-num-seqs": "i",
        "lookup-async": "b",
        "meets_slo": "b",
        "overloaded": "b",
        "requests.finished": "i",
        "cache.external_hit_rate": "f",
    }
    assert {name: frame[name].dtype.kind for name in expected_dtype_kinds} == expected_dtype_kinds, frame.dtypes


def main():
    with tempfile.TemporaryDirectory() as output_directory:
        check_row_files(output_directory)
        check_sweep_summary(output_directory)
    print(f"pandas {pd.__version__} reads every file with the expected types and values")


if __name__ == "__main__":
    main()
