"""Reproduce "Ranks of all input tensors should match" in gradients of gathers inside conds.

Run it with a TensorFlow's own Python. It prints the gradient, which is 6, or the error, for the
faulty code and for each cure that `graphcheck explain` suggests.
"""

import numpy as np
import tensorflow as tf

v1 = getattr(getattr(tf, "compat", None), "v1", tf)
MOST = 4


def uneven_branches(scores, indices):
    return tf.cond(
        tf.shape(indices)[0] < MOST,
        lambda: tf.gather(scores, indices),
        lambda: tf.slice(tf.reshape(tf.gather(scores, indices), [-1]), [0], [MOST]),
    )


def flat_indices(scores, indices):
    return uneven_branches(scores, tf.reshape(indices, [-1]))


def gather_outside(scores, indices):
    gathered = tf.reshape(tf.gather(scores, indices), [-1])
    return tf.cond(tf.shape(indices)[0] < MOST, lambda: gathered, lambda: gathered[:MOST])


def gradient(sample, arithmetic_optimizer):
    weight = v1.Variable(1.0)
    x, labels = v1.placeholder(tf.float32, [None]), v1.placeholder(tf.float32, [None])
    scores = tf.reshape(tf.gather(x * weight, tf.where(x > 0)), [-1])
    chosen = (v1.random_shuffle(tf.where(tf.equal(labels, label))) for label in (1.0, -1.0))
    loss = sum(tf.reduce_sum(sample(scores, indices)) for indices in chosen)
    config = v1.ConfigProto()
    if not arithmetic_optimizer:
        rewrites = config.graph_options.rewrite_options
        rewrites.arithmetic_optimization = rewrites.OFF
    with v1.Session(config=config) as session:
        session.run(weight.initializer)
        feeds = {x: np.ones(10), labels: [1] * 2 + [-1] * 8}
        try:
            return session.run(tf.gradients(loss, weight)[0], feeds)
        except tf.errors.InvalidArgumentError as error:
            return error.message.splitlines()[0]


if __name__ == "__main__":
    if hasattr(v1, "disable_control_flow_v2"):
        v1.disable_control_flow_v2()
    cases = [(uneven_branches, True), (uneven_branches, False), (flat_indices, True)]
    for sample, optimized in [*cases, (gather_outside, True)]:
        with tf.Graph().as_default():
            label = sample.__name__ + ("" if optimized else ", arithmetic optimizer off")
            print(tf.__version__, f"{label}:", gradient(sample, optimized))
