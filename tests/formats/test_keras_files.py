import contextlib
import json
import zipfile
from random import Random

import h5py
import numpy as np
import pytest

from graphcheck.errors import InputError
from graphcheck.formats.loader import load_model
from graphcheck.formats.model import KerasFile


def write_h5(path, attributes, groups=(), **options):
    with h5py.File(path, "w", **options) as file:
        file.attrs.update(attributes)
        for group in groups:
            file.create_group(group)["kernel"] = np.ones(4)
    return path


@pytest.mark.parametrize("options", [{}, {"libver": "latest"}, {"track_order": True}])
@pytest.mark.parametrize("string", [str, np.bytes_])
def test_h5(tmp_path, options, string):
    common = {"backend": string("tensorflow"), "keras_version": string("2.4.0")}
    for attributes, groups, expected in [
        ({"model_config": string("{}" * 9000), **common}, [], KerasFile("h5", "2.4.0", True)),
        ({"layer_names": [b"model_config"], **common}, [], KerasFile("h5", "2.4.0", False)),
        ({}, ["layers", "vars"], KerasFile("h5", None, False)),
    ]:
        model = load_model(write_h5(tmp_path / "model.pb", attributes, groups, **options))
        assert (model.format, model.keras) == ("keras", expected)


def test_h5_with_attributes_in_a_heap(tmp_path):
    attributes = {f"extra_{number}": number for number in range(20)} | {"model_config": "{}"}
    assert load_model(write_h5(tmp_path / "m", attributes, libver="latest")).keras.has_architecture


def test_h5_that_is_not_keras(tmp_path):
    with pytest.raises(InputError, match="HDF5 file with no Keras"):
        load_model(write_h5(tmp_path / "data.h5", {"units": "m"}, ["images"]))


@pytest.mark.parametrize("libver", ["earliest", "latest"])
def test_damaged_h5(tmp_path, libver):
    path = write_h5(tmp_path / "m.h5", {"keras_version": "2.4.0"}, ["layers"], libver=libver)
    data, random = path.read_bytes(), Random(0)
    for _ in range(500):  # nothing but InputError may come of it
        at = random.randrange(1000)
        path.write_bytes(data[:at] + random.choice([b"\xff", b"\0", b"\x10"]) + data[at + 1 :])
        with contextlib.suppress(InputError):
            load_model(path)
    path.write_bytes(data[:-10])
    with pytest.raises(InputError, match="truncated HDF5"):
        load_model(path)


def test_keras_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("metadata.json", json.dumps({"keras_version": "3.9.2"}))
        archive.writestr("config.json", "{}")
    assert load_model(tmp_path / "model.zip").keras == KerasFile("keras", "3.9.2", True)
