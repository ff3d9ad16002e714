"""Between the wire's fields and pyarrow's. An extension type stays a storage type with metadata."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

import pyarrow as pa

from .generated import udf_protocol_generated as wire

# In the order of the wire's TimeUnit.
UNITS: tuple[Literal["s", "ms", "us", "ns"], ...] = ("s", "ms", "us", "ns")
DECIMALS: dict[int, Callable[[int, int], pa.DataType]] = {
    32: pa.decimal32,
    64: pa.decimal64,
    128: pa.decimal128,
    256: pa.decimal256,
}

# The types that can be listed in full, each with its table on the wire.
LISTED: dict[pa.DataType, Any] = {
    pa.null(): wire.NullT(),
    pa.bool_(): wire.BoolT(),
    **{pa.type_for_alias(f"int{bits}"): wire.IntT(bits, True) for bits in (8, 16, 32, 64)},
    **{pa.type_for_alias(f"uint{bits}"): wire.IntT(bits, False) for bits in (8, 16, 32, 64)},
    pa.float16(): wire.FloatingPointT(wire.Precision.Half),
    pa.float32(): wire.FloatingPointT(wire.Precision.Single),
    pa.float64(): wire.FloatingPointT(wire.Precision.Double),
    pa.binary(): wire.BinaryT(),
    pa.large_binary(): wire.LargeBinaryT(),
    pa.binary_view(): wire.BinaryViewT(),
    pa.string(): wire.Utf8T(),
    pa.large_string(): wire.LargeUtf8T(),
    pa.string_view(): wire.Utf8ViewT(),
    pa.date32(): wire.DateT(wire.DateUnit.Day),
    pa.date64(): wire.DateT(wire.DateUnit.Millisecond),
    pa.time32("s"): wire.TimeT(wire.TimeUnit.Second, 32),
    pa.time32("ms"): wire.TimeT(wire.TimeUnit.Millisecond, 32),
    pa.time64("us"): wire.TimeT(wire.TimeUnit.Microsecond, 64),
    pa.time64("ns"): wire.TimeT(wire.TimeUnit.Nanosecond, 64),
    **{pa.duration(unit): wire.DurationT(number) for number, unit in enumerate(UNITS)},
    pa.month_interval(): wire.IntervalT(wire.IntervalUnit.YearMonth),  # type: ignore[attr-defined]
    pa.day_time_interval(): wire.IntervalT(wire.IntervalUnit.DayTime),  # type: ignore[attr-defined]
    pa.month_day_nano_interval(): wire.IntervalT(wire.IntervalUnit.MonthDayNano),
}


def decode_schema(schema: wire.SchemaT) -> pa.Schema:
    return pa.schema([_decode_field(field) for field in schema.fields or []])


def encode_schema(schema: pa.Schema) -> wire.SchemaT:
    return wire.SchemaT([_encode_field(field) for field in schema])


def integers(vector: Iterable[int] | None) -> list[int]:
    """The bindings give None for an absent vector, and a numpy array where numpy is installed."""
    return [] if vector is None else [int(number) for number in vector]


def child_fields(type_: pa.DataType) -> "list[pa.Field[Any]]":
    return [type_.field(index) for index in range(type_.num_fields)]


def _decode_field(field: wire.FieldT) -> "pa.Field[Any]":
    if field.name is None:
        raise ValueError("a field has no name")
    type_ = _decode_type(field.type, [_decode_field(child) for child in field.children or []])
    metadata = {entry.key or "": entry.value or "" for entry in field.customMetadata or []}
    return pa.field(field.name, type_, field.nullable, metadata or None)


def _decode_type(table: object, children: "list[pa.Field[Any]]") -> pa.DataType:
    match table, children:
        case wire.DecimalT() as decimal, []:
            return DECIMALS[decimal.bitWidth](decimal.precision, decimal.scale)
        case wire.TimestampT() as timestamp, []:
            return pa.timestamp(UNITS[timestamp.unit], timestamp.timezone or None)
        case wire.FixedSizeBinaryT(byteWidth=width), [] if width >= 0:
            return pa.binary(width)
        case wire.ListT(), [item]:
            return pa.list_(item)
        case wire.LargeListT(), [item]:
            return pa.large_list(item)
        case wire.ListViewT(), [item]:
            return pa.list_view(item)
        case wire.LargeListViewT(), [item]:
            return pa.large_list_view(item)
        case wire.FixedSizeListT(listSize=size), [item] if size >= 0:
            return pa.list_(item, size)
        case wire.MapT(keysSorted=keys_sorted), [entries]:
            key, value = entries.type
            return pa.map_(key, value, keys_sorted)  # type: ignore[type-var]
        case wire.Struct_T(), _:
            return pa.struct(children)
        case wire.UnionT(mode=mode, typeIds=ids), _:
            union = pa.dense_union if mode == wire.UnionMode.Dense else pa.sparse_union
            return union(children, integers(ids) or None)
        case wire.RunEndEncodedT(), [run_ends, values]:
            return pa.run_end_encoded(run_ends.type, values.type)
        case _, []:
            for type_, listed in LISTED.items():
                if type(listed) is type(table) and vars(listed) == vars(table):
                    return type_
    raise ValueError(
        f"no type is a {type(table).__name__} with these parameters and {len(children)} children"
    )


def _encode_field(field: "pa.Field[Any]") -> wire.FieldT:
    table = _encode_type(field.type)
    return wire.FieldT(
        name=field.name,
        nullable=field.nullable,
        typeType=getattr(wire.Type, type(table).__name__.removesuffix("T")),
        type=table,
        children=[_encode_field(child) for child in child_fields(field.type)],
        customMetadata=[wire.KeyValueT(k.decode(), v.decode()) for k, v in (field.metadata or {}).items()],
    )


def _encode_type(type_: pa.DataType) -> Any:
    match type_:
        case pa.Decimal32Type() | pa.Decimal64Type() | pa.Decimal128Type() | pa.Decimal256Type():
            return wire.DecimalT(type_.precision, type_.scale, type_.bit_width)
        case pa.TimestampType():
            return wire.TimestampT(UNITS.index(type_.unit), type_.tz)
        case pa.FixedSizeBinaryType():
            return wire.FixedSizeBinaryT(type_.byte_width)
        case pa.MapType():
            return wire.MapT(type_.keys_sorted)
        case pa.ListType():
            return wire.ListT()
        case pa.LargeListType():
            return wire.LargeListT()
        case pa.ListViewType():
            return wire.ListViewT()
        case pa.LargeListViewType():
            return wire.LargeListViewT()
        case pa.FixedSizeListType():
            return wire.FixedSizeListT(type_.list_size)
        case pa.StructType():
            return wire.Struct_T()
        case pa.UnionType():
            mode = wire.UnionMode.Dense if type_.mode == "dense" else wire.UnionMode.Sparse
            return wire.UnionT(mode, type_.type_codes)
        case pa.RunEndEncodedType():
            return wire.RunEndEncodedT()
    return LISTED[type_]
