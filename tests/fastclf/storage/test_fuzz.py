"""A short, seeded run of the fuzzer."""

import pytest

from tests.fastclf.storage import fuzzing, models


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    # Changes to these would call for kernels of other types.
    names = [name for name in models.NAMES if name not in ("logistic-float32", "svc-sparse")]
    return fuzzing.files_of(map(models.fitted, names), tmp_path_factory.mktemp("seeds"))


def test_changed_bytes_are_always_refused(files, tmp_path):
    assert fuzzing.fuzz(files, [fuzzing.changed_bytes], 500, tmp_path) == {("changed_bytes", "refused"): 500}


@pytest.mark.parametrize(
    ("change", "rounds"), [(fuzzing.resealed_bytes, 300), (fuzzing.changed_table, 200), (fuzzing.changed_model, 1500)]
)
def test_a_change_under_a_valid_checksum_is_refused_or_harmless(change, rounds, files, tmp_path):
    counts = fuzzing.fuzz(files, [change], rounds, tmp_path)
    assert counts[change.__name__, "refused"] > rounds / 4
    assert counts[change.__name__, "answered"] > 0
