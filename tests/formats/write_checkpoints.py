"""Run by TensorFlow 1.15: writes checkpoints of each kind into a folder."""

import os
import sys

import numpy as np
import tensorflow as tf


def variables():
    tf.reset_default_graph()
    tf.Variable(np.ones((2, 3), "float32"), name="plain")
    tf.Variable(7, dtype=tf.int64, name="step")
    tf.get_variable("resource", [3], tf.float64, use_resource=True)
    tf.get_variable("parts", [10, 4], partitioner=tf.fixed_size_partitioner(3))
    with tf.device("/cpu:1"):
        tf.Variable(np.arange(200000, dtype="float32"), name="big")
        tf.Variable(["a", "bcd"], name="words")


def save(folder, saver):
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run(tf.global_variables_initializer())
        saver.save(session, os.path.join(sys.argv[1], folder, "model.ckpt"), global_step=5)


for version in (1, 2):
    for sharded in (False, True):
        variables()
        name = f"v{version}" + ("-sharded" if sharded else "")
        os.mkdir(os.path.join(sys.argv[1], name))
        save(name, tf.train.Saver(write_version=version, sharded=sharded))

variables()
tf.train.Saver()
renamed = tf.train.Saver({"another/key": tf.global_variables()[0]})
os.mkdir(os.path.join(sys.argv[1], "renamed"))
save("renamed", renamed)

with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
    session.run(tf.global_variables_initializer())
    vocabulary = os.path.join(sys.argv[1], "vocabulary.txt")
    with open(vocabulary, "w") as file:
        file.write("a\n")
    builder = tf.saved_model.Builder(os.path.join(sys.argv[1], "text-saved-model"))
    builder.add_meta_graph_and_variables(
        session,
        ["serve"],
        assets_collection=[tf.constant(vocabulary, name="vocabulary")],
        main_op=tf.no_op("start"),
    )
    builder.save(as_text=True)
