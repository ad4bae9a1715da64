"""Writing and reading files, apart from any fit."""

import errno
import os
import resource

import h5py
import numpy as np
import pytest
import xarray as xr

from hybridbayes.io import netcdf


@pytest.fixture
def tree():
    draws = np.random.default_rng(0).normal(size=(2, 5000))
    coords = {"name": np.array(["é", "b"], dtype=object), "draw": np.arange(5000)}
    group = xr.Dataset({"w": (("name", "draw"), draws), "ok": ("name", [True, False])}, coords)
    return xr.DataTree.from_dict({"posterior": group})


@pytest.fixture
def path(tree, tmp_path):
    netcdf.write(tmp_path / "fit.nc", tree, {"a": 1})
    return tmp_path / "fit.nc"


def test_what_is_written_is_read(tree, path):
    found, state, version = netcdf.read(path)
    assert found.equals(tree)
    assert (state, version) == ({"a": 1}, 8)


def test_no_room_is_an_os_error_and_leaves_things_as_they_were(tree, path):
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(OSError) as caught:
            netcdf.write(path, tree, {"a": 2})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_an_error_names_the_users_path(tree, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/fit\.nc"):
        netcdf.write(tmp_path / "absent/fit.nc", tree, {})


def test_permissions_are_kept(tree, path):
    path.chmod(0o640)
    netcdf.write(path, tree, {})
    assert path.stat().st_mode & 0o777 == 0o640


@pytest.mark.skipif(os.name != "posix", reason="it sets a group")
def test_the_group_is_kept(tree, path):
    others = set(os.getgroups() if os.getuid() else [1, 2]) - {path.stat().st_gid}
    if not others:
        pytest.skip("this user has one group")
    os.chown(path, -1, min(others))
    netcdf.write(path, tree, {})
    assert path.stat().st_gid == min(others)


def test_one_changed_bit_in_the_draws_is_refused(tree, path):
    content = bytearray(path.read_bytes())
    content[content.index(tree["posterior/w"].to_numpy()[1, 7].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"fit\.nc is damaged"):
        netcdf.read(path)


def test_a_changed_state_is_refused_unless_the_format_had_no_checksum(path):
    with h5py.File(path, "a") as file:
        file.attrs["hybridbayes_state"] = '{"a": 2}'
    with pytest.raises(ValueError, match="is damaged"):
        netcdf.read(path)
    with h5py.File(path, "a") as file:
        del file.attrs["hybridbayes_checksum"]
    with pytest.raises(ValueError, match="is damaged"):
        netcdf.read(path)
    with h5py.File(path, "a") as file:
        file.attrs["hybridbayes_format"] = 2
    assert netcdf.read(path)[1] == {"a": 2}


@pytest.mark.parametrize("dtype", ["M8[s]", "M8[us]", "m8[s]", "m8[us]"])
def test_times_in_any_unit_pass_the_checksum(dtype, path):
    times = np.array([0, 253_402_214_400, "NaT"], f"{dtype[:2]}[s]").astype(dtype)  # to 9999
    netcdf.write(path, xr.DataTree.from_dict({"rows": xr.Dataset({"t": ("row", times)})}), {})
    np.testing.assert_array_equal(netcdf.read(path)[0]["rows/t"], times)


@pytest.mark.parametrize("messages", [[None, None], [None, "diverged"], [np.nan, "diverged"]])
def test_missing_text_as_in_nutpies_statistics_is_not_taken_for_damage(messages, tmp_path):
    stats = xr.Dataset({"message": ("draw", np.array(messages, dtype=object))})
    netcdf.write(tmp_path / "fit.nc", xr.DataTree.from_dict({"sample_stats": stats}), {})
    found = netcdf.read(tmp_path / "fit.nc")[0]["sample_stats"]["message"].values.tolist()
    assert found == ["", messages[1] or ""]
