"""Work on the shop's Python API."""

import random

from aperture_ctx.tui.demo.agent import Agent
from aperture_ctx.tui.demo.files import Fix, text_of
from aperture_ctx.tui.demo.tools import Call, bash, edit, read

RESOURCES = {
    "order": "cart_id:UUID address_id:UUID total_minor:int currency:str status:str",
    "payment": "order_id:UUID amount_minor:int currency:str provider_ref:str",
    "shipment": "order_id:UUID carrier:str tracking_code:str heat_pack:bool",
    "reservation": "sku:str quantity:int greenhouse:str expires_in:int",
    "refund": "payment_id:UUID amount_minor:int reason:str restock:bool",
    "invoice": "order_id:UUID number:str vat_number:str net_minor:int tax_minor:int",
    "voucher": "code:str balance_minor:int currency:str single_use:bool",
    "subscription": "plan:str interval_weeks:int paused:bool address_id:UUID",
    "review": "sku:str stars:int body:str verified:bool",
    "wishlist": "title:str is_public:bool notify_restock:bool",
    "reminder": "sku:str every_days:int channel:str",
    "claim": "shipment_id:UUID photo_url:str damage:str replace:bool",
}
SQL_TYPES = {"UUID": "uuid", "int": "integer", "str": "text", "bool": "boolean"}
FIXES = (
    Fix(
        "creating_answers_201",
        "assert 200 == 201",
        "answers 200 when it creates, and the contract says 201",
        '@router.post("")',
        '@router.post("", status_code=201)',
    ),
    Fix(
        "another_customers_is_404",
        "assert 200 == 404",
        "lets one customer read another's",
        "    if {one} is None:",
        "    if {one} is None or {one}.customer_id != caller.id:",
    ),
    Fix(
        "limit_is_at_most_200",
        "assert 200 == 422",
        "takes any limit, and the contract allows 200",
        "limit: int = Query(50)",
        "limit: int = Query(50, ge=1, le=200)",
    ),
    Fix(
        "list_is_newest_first",
        "assert [1, 2, 3] == [3, 2, 1]",
        "lists in no order at all",
        "query.limit(limit)",
        "query.order_by({Name}.created_at.desc()).limit(limit)",
    ),
)


def _fields(one: str) -> dict[str, str]:
    return dict(field.split(":") for field in RESOURCES[one].split())


def _source(one: str) -> str:
    return text_of(
        "router.txt",
        one=one,
        Name=one.title(),
        table=f"{one}s",
        title=f"A customer's {one}s",
        types="\n".join(f"    {field}: {kind}" for field, kind in _fields(one).items()),
        updates="\n".join(f"    {one}.{field} = body.{field}" for field in _fields(one)),
    )


def _schema(one: str) -> Call:
    columns = {"id": "UUID", "customer_id": "UUID", **_fields(one)}
    lines = [
        f'Table "public.{one}s"\n {"Column":<16}| {"Type":<12}| Nullable\n{"-" * 17}+{"-" * 13}+---------',
        *(f" {column:<16}| {SQL_TYPES[kind]:<12}| not null" for column, kind in columns.items()),
        f' {"created_at":<16}| timestamptz | not null\nIndexes:\n    "{one}s_pkey" PRIMARY KEY, btree (id)',
        *(f'    "ix_{one}s_{column}" btree ({column})' for column in columns if column.endswith("_id")),
    ]
    return bash(f"psql fernery -c '\\d {one}s'", "\n".join(lines))


def _tests(one: str, fix: Fix, dice: random.Random, failing: bool) -> Call:
    file = f"api/tests/test_{one}s.py"
    tests = [f"{field}_{check}" for field in _fields(one) for check in ("is_required", "can_be_changed")]
    lines = [f"{file}::test_{test} PASSED" for test in tests] if failing else []
    if failing:
        calls = (dice.choice(["POST", "GET", "PATCH"]) for _ in range(dice.randint(4, 12)))
        lines += [
            f"{file}::test_{fix.test} FAILED\n\n{f' test_{fix.test} ':_^70}\nE   {fix.error}",
            f"{file}:{dice.randint(60, 180)}: AssertionError\n{' Captured log call ':-^70}",
            *(
                f"INFO fernery.http {verb} /{one}s 200 {dice.randint(2, 40)}ms rid={dice.getrandbits(32):x}"
                for verb in calls
            ),
        ]
    count = f"1 failed, {len(tests)} passed" if failing else f"{len(tests) + 1} passed"
    lines.append(f"{f' {count} in {dice.uniform(0.4, 4):.2f}s ':=^70}")
    return bash(f"pytest {'-v' if failing else '-q'} {file}", "\n".join(lines), failing)


def mend(agent: Agent, one: str, visit: int = 0) -> str:
    """Returns what was wrong. Each visit finds another fault."""
    dice, path = random.Random(f"{one}{visit}"), f"api/fernery/routes/{one}s.py"
    fix = FIXES[(list(RESOURCES).index(one) + visit) % len(FIXES)]
    old, new = (text.format(one=one, Name=one.title()) for text in (fix.old, fix.new))
    finding = f"The {one}s route {fix.finding}."
    agent.use(read(path, _source(one)), _schema(one))
    agent.use(_tests(one, fix, dice, failing=True))
    agent.use(edit(path, old, new), _tests(one, fix, dice, failing=False), saying=finding)
    return finding
