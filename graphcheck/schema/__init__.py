"""TensorFlow's proto classes, without TensorFlow.

They live in a private pool, so they never clash with a TensorFlow in the same process.
`tools/capture_schema.py` captures the descriptors from TensorFlow (Apache-2.0).
"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, TypeVar

from google.protobuf import descriptor_pool, message_factory


def _load_pool() -> Any:
    pool = descriptor_pool.DescriptorPool()
    with open(os.path.join(os.path.dirname(__file__), "tensorflow.desc"), "rb") as file:
        while prefix := file.read(4):
            pool.AddSerializedFile(file.read(int.from_bytes(prefix, "little")))
    return pool


POOL = _load_pool()


def message_class(name: str) -> Any:
    """The class of any message in the `tensorflow` package."""
    return message_factory.GetMessageClass(POOL.FindMessageTypeByName(f"tensorflow.{name}"))


if TYPE_CHECKING:
    _Self = TypeVar("_Self")

    class Message:
        DESCRIPTOR: Any

        def __init__(self, **fields: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...
        @classmethod
        def FromString(cls: type[_Self], data: bytes) -> _Self: ...

    class AssetFileDef(Message): ...

    class AttrValue(Message): ...

    class BundleEntryProto(Message): ...

    class BundleHeaderProto(Message): ...

    class CheckpointState(Message): ...

    class FunctionDef(Message): ...

    class GraphDef(Message): ...

    class KernelList(Message): ...

    class MetaGraphDef(Message): ...

    class NodeDef(Message): ...

    class OpDef(Message): ...

    class OpList(Message): ...

    class SavedModel(Message): ...

    class SavedTensorSlices(Message): ...

    class SignatureDef(Message): ...

    class TensorInfo(Message): ...

    class TensorProto(Message): ...

    class TensorShapeProto(Message): ...

    class VariableDef(Message): ...

else:
    Message = object
    AssetFileDef = message_class("AssetFileDef")
    AttrValue = message_class("AttrValue")
    BundleEntryProto = message_class("BundleEntryProto")
    BundleHeaderProto = message_class("BundleHeaderProto")
    CheckpointState = message_class("CheckpointState")
    FunctionDef = message_class("FunctionDef")
    GraphDef = message_class("GraphDef")
    KernelList = message_class("KernelList")
    MetaGraphDef = message_class("MetaGraphDef")
    NodeDef = message_class("NodeDef")
    OpDef = message_class("OpDef")
    OpList = message_class("OpList")
    SavedModel = message_class("SavedModel")
    SavedTensorSlices = message_class("SavedTensorSlices")
    SignatureDef = message_class("SignatureDef")
    TensorInfo = message_class("TensorInfo")
    TensorProto = message_class("TensorProto")
    TensorShapeProto = message_class("TensorShapeProto")
    VariableDef = message_class("VariableDef")
