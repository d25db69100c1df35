"""Run by TensorFlow: prints what its own reader finds in each checkpoint, as JSON."""

import json
import sys

import tensorflow as tf

found = {}
for prefix in sys.argv[1:]:
    reader = tf.train.NewCheckpointReader(prefix)
    types = reader.get_variable_to_dtype_map()
    shapes = reader.get_variable_to_shape_map()
    found[prefix] = {key: [types[key].as_datatype_enum, shapes[key]] for key in shapes}
print(json.dumps(found))
