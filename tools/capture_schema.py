"""Write graphcheck/schema/tensorflow.desc from the TensorFlow in this interpreter."""

from pathlib import Path

from google.protobuf import descriptor_pb2
from google.protobuf.descriptor import FileDescriptor
from tensorflow.core.framework import kernel_def_pb2
from tensorflow.core.protobuf import saved_model_pb2, tensor_bundle_pb2, trackable_object_graph_pb2
from tensorflow.core.util import saved_tensor_slice_pb2
from tensorflow.python.training import checkpoint_state_pb2

ROOTS = (
    saved_model_pb2,
    kernel_def_pb2,
    tensor_bundle_pb2,
    trackable_object_graph_pb2,
    saved_tensor_slice_pb2,
    checkpoint_state_pb2,
)
DESTINATION = Path(__file__).parent.parent / "graphcheck" / "schema" / "tensorflow.desc"


def collect(file: FileDescriptor, files: dict[str, descriptor_pb2.FileDescriptorProto]) -> None:
    for dependency in file.dependencies:
        collect(dependency, files)
    if file.name not in files:
        files[file.name] = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
        files[file.name].ClearField("options")


def main() -> None:
    files: dict[str, descriptor_pb2.FileDescriptorProto] = {}
    for module in ROOTS:
        collect(module.DESCRIPTOR, files)
    # graphcheck's one addition: the size of tensor data that a reader stepped over.
    files["tensorflow/core/framework/tensor.proto"].message_type[0].field.add(
        name="graphcheck_skipped_bytes",
        number=18999,
        type=descriptor_pb2.FieldDescriptorProto.TYPE_INT64,
        label=descriptor_pb2.FieldDescriptorProto.LABEL_OPTIONAL,
    )
    # One length-prefixed file after another, so that loading them needs no descriptor_pb2.
    blobs = [file.SerializeToString() for file in files.values()]
    DESTINATION.write_bytes(b"".join(len(blob).to_bytes(4, "little") + blob for blob in blobs))


if __name__ == "__main__":
    main()
