import pyarrow as pa
from hypothesis import example, given
from hypothesis import strategies as st

from graphgate.core.data.cells import read_cells
from graphgate.core.data.conversion import Source, _weigh_cells, weigh

SPELLINGS = ["", "NA", "n/a", "nan", "inf", "007", "-007", "+7", "0x1F", "-0x1", "1e3", "1.0", "1,5", "1.250", "1,250"]
CELLS = st.one_of(
    st.sampled_from([*SPELLINGS, "true", " 4", "north", ".5", "5.", str(2**53 + 1), str(2**63), str(-(2**63))]),
    st.integers(-(2**64), 2**64).map(str),
    st.floats().map(repr),
    st.text("0123456789.,-+e", max_size=4),
)


@given(st.lists(CELLS, min_size=1, max_size=3), st.sampled_from([".", ",", ""]))
@example([str(-(2**63))], ".")
def test_the_quick_way_to_weigh_cells_agrees_with_reading_each(cells, decimal_mark):
    array = pa.array([cell.encode() for cell in cells], pa.binary())
    assert weigh(Source(array, decimal_mark)) == _weigh_cells(read_cells(array, decimal_mark))
