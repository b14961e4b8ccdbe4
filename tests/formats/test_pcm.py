from hypothesis import given
from hypothesis import strategies as st

from rt_sonar.formats import pcm


@given(st.lists(st.integers(-(2**23), 2**23 - 1), max_size=5), st.sampled_from(["little", "big"]))
def test_24_bit_samples_get_the_full_scale_of_int32(values, order):
    raw = b"".join(value.to_bytes(3, order, signed=True) for value in values)
    assert pcm.decode(raw, 3, "int32", big_endian=order == "big").tolist() == [256 * v for v in values]
