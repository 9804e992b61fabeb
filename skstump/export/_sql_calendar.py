"""The calendar of a date in SQL, computed once for each row by a chain of small subqueries."""

from skstump._input import Schema
from skstump._input.calendar import Calendar
from skstump.export._derived import write_parts
from skstump.export._dialects import Dialect, Reading


def name_derived(feature: int, sql: Dialect) -> str:
    """What a derived feature is called inside `bind_calendars`."""
    return sql.identifier(f"skstump feature {feature}")


def bind_calendars(
    expression: str, dates: dict[Calendar, Reading], schema: Schema, sql: Dialect
) -> str:
    """Return an expression in which these calendars' features have their `name_derived`."""
    if not dates:
        return expression
    tables, last = [], []
    for calendar, date in dates.items():
        source = ""
        for step, values in enumerate(_list_steps(calendar, date, schema, sql)):
            table = f"calendar_{calendar.column}_{step}"
            tables.append(f"{table} AS (SELECT {values}{source}{sql.only_once})")
            source = f" FROM {table}"
        last.append(table)
    return "(WITH " + ",\n".join(tables) + f"\nSELECT {expression} FROM {', '.join(last)})"


def _list_steps(calendar: Calendar, date: Reading, schema: Schema, sql: Dialect) -> list[str]:
    """Each step selects from the one before. NULL passes through them all."""

    def operate(operator: str, a: str | int, b: str | int) -> str:
        return f"({a} {sql.quotient if operator == '//' else operator} {b})"

    zone = calendar.zone
    offset = sql.search("utc", list(map(str, zone.changes)), list(map(str, zone.offsets)))
    fraction = "(micro % 1000000 + 1000000) % 1000000"
    # The model holds a date as a float, in which the last microsecond of 9999 is the next second.
    carry = f"{sql.as_real('whole')} + {sql.as_real('fraction')} / 1000000 >= whole + 1"
    parts = zip(write_parts(calendar, "here", operate), schema.places_of(calendar), strict=True)
    return [
        f"CASE WHEN NOT ({date.is_odd}) THEN {date.value} END AS moment",
        "CASE WHEN abs(moment) < 9e18 THEN CAST(moment AS BIGINT) END AS micro",
        f"(micro - {fraction}) {sql.quotient} 1000000 AS whole, {fraction} AS fraction",
        f"CASE WHEN {carry} THEN whole + 1 ELSE whole END AS utc",
        f"utc + {offset} AS here",
        ", ".join(f"{part} AS {name_derived(j, sql)}" for part, j in parts),
    ]
