import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.diagnosis.detection_head import Head, heads_for_count, heads_for_shape


@pytest.mark.parametrize(
    ("shape", "text"),
    [
        ((1, 84, 8400), "80 classes at 640×640"),
        ((1, 8400, 84), "80 classes at 640×640"),
        ((8, 17661), "4 classes at 928×928"),
        ((1, 5, 5040), "1 class at 384×640"),
        ((1, 116, 8400), "112 classes at 640×640 (or 80 classes and 32 mask values)"),
        ((1, 25200, 85), "80 classes at 640×640, with anchors as in YOLOv5"),
    ],
)
def test_a_shape_tells_classes_and_input_size(shape, text):
    assert heads_for_shape(shape)[0].describe() == text


@pytest.mark.parametrize(
    "shape", [(), (8400,), (1, 1000), (1, 4, 8400), (1, 300, 6), (1, 0, 0), (1, -1, 8400), (1, 3, 84, 8400)]
)
def test_other_shapes_are_no_heads(shape):
    assert heads_for_shape(shape) == []


@pytest.mark.parametrize(
    ("count", "assumed", "head"),
    [
        (141288, (8400,), Head(4, 928, 928)),
        (105966, (84, 8400), Head(2, 928, 928)),
        (705600, (), Head(80, 640, 640)),
        (176400, (1, 84, 8400), Head(80, 320, 320)),
        (423360, (84, -1), Head(80, 384, 640)),
    ],
)
def test_a_count_tells_them_too(count, assumed, head):
    assert heads_for_count(count, assumed)[0] == head


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.integers(1, 1000), st.integers(5, 60), st.sampled_from([1, 3]))
def test_every_reading_adds_up_and_the_true_one_is_among_them(classes, tiles, anchors):
    true = Head(classes, tiles * 32, tiles * 32, anchors)
    readings = heads_for_count(true.rows * true.cells)
    assert true in readings
    assert {head.rows * head.cells for head in readings} == {true.rows * true.cells}
