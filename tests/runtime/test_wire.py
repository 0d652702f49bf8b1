import numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.standalone import wire

# Few enough forms that one often follows itself, or one that differs only a little.
FORMS = st.tuples(st.sampled_from(["f4", "i4", "O"]), st.sampled_from([(), (0,), (2, 3), (3, 2)]))
MESSAGES = st.tuples(st.booleans(), st.sampled_from([None, "ab", "ba"]), st.lists(FORMS, max_size=2), st.integers(1, 2))


@settings(max_examples=150)
@given(st.lists(MESSAGES, max_size=8))
def test_each_message_reads_as_it_was_written_whatever_came_before(messages):
    block, chance = wire.SharedBlock.create(4096), numpy.random.default_rng(0)
    writer, reader = wire.Mailbox(numpy, block), wire.Mailbox(numpy, wire.SharedBlock.open(block.address))
    pairs = []
    for head, names, forms, times in messages:
        for _ in range(times):
            arrays = [numpy.asarray(chance.integers(0, 99, shape)).astype(dtype) for dtype, shape in forms]
            values = dict(zip(names, arrays, strict=False)) if names else arrays
            if not writer.rewrite(head, values, 0):
                writer.write(wire.Message(numpy, head, values, 0))
            pairs.append(((head, values), reader.read(*writer.place, copy=True)))
    assert [repr(sent) for sent, _ in pairs] == [repr(received) for _, received in pairs]
