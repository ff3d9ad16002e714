"""Columns as JSON payloads define them, and their Arrow types."""

import re
from typing import Any

import pyarrow as pa

from .schemas import DECIMALS, UNITS

Column = dict[str, Any]


def define(name: str, type_name: str) -> Column:
    return {"name": name, "type": type_name.partition("(")[0], "type_name": type_name}


def declaration(column: Column) -> str:
    """The column as SQL declares it."""
    quoted = column["name"].replace('"', '""')
    return f'"{quoted}" {column["type_name"]}'


def arrow_type(column: Column) -> pa.DataType:
    written = [int(digits) for digits in re.findall(r"\d+", column["type_name"].partition("(")[2])]

    def parameter(name: str, position: int, default: int) -> int:
        return int(column.get(name, written[position] if position < len(written) else default))

    match column["type"]:
        case "BOOLEAN":
            return pa.bool_()
        case "DOUBLE PRECISION":
            return pa.float64()
        case "DECIMAL":
            precision = parameter("precision", 0, 18)
            bits = 32 if precision <= 9 else 64 if precision <= 18 else 128
            return DECIMALS[bits](precision, parameter("scale", 1, 0))
        case "CHAR" | "VARCHAR":
            return pa.string()
        case "DATE":
            return pa.date32()
        case "TIMESTAMP" | "TIMESTAMP WITH LOCAL TIME ZONE":
            unit = UNITS[(parameter("precision", 0, 3) + 2) // 3]
            return pa.timestamp(unit, None if column["type"] == "TIMESTAMP" else "UTC")
        case "INTERVAL YEAR TO MONTH":
            return pa.int64() if parameter("precision", 0, 2) == 9 else pa.int32()
        case "INTERVAL DAY TO SECOND":
            return pa.month_day_nano_interval()
        case "HASHTYPE":
            unit_name = column.get("size_unit", "BIT" if "BIT" in column["type_name"].upper() else "BYTE")
            width, odd_bits = divmod(parameter("size", 0, 16), 8 if unit_name == "BIT" else 1)
            if odd_bits:
                raise ValueError("a hash has whole bytes")
            return pa.binary(width)
        case "GEOMETRY":
            return pa.binary()
    raise ValueError(f"there is no type {column['type']!r}")
