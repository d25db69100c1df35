"""Equal kinds are one object."""

from graphcheck.ir.kinds import Kinds
from graphcheck.schema import AttrValue


def calling(keys):
    function = AttrValue()
    function.func.name = "f"
    for key in keys:
        function.func.attr[key].i = 1
    return {"f": function}


def test_the_order_of_a_functions_attrs_makes_no_difference():
    keys, kinds = [f"attr{n}" for n in range(20)], Kinds()
    first = kinds.of("PartitionedCall", calling(keys))
    assert kinds.of("PartitionedCall", calling(reversed(keys))) is first
    assert kinds.of("PartitionedCall", calling(keys[1:])) is not first
