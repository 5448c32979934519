"""Work on the checkout's React components."""

import random
import re

from aperture_ctx.tui.demo.agent import Agent
from aperture_ctx.tui.demo.files import Fix, text_of
from aperture_ctx.tui.demo.tools import Call, bash, edit, grep, read

FOLDER = "web/src/checkout"
COMPONENTS = {
    "CartReview": "quantity potSize giftWrap note",
    "ContactDetails": "email phone firstName lastName newsletter",
    "AddressForm": "street houseNumber postcode city region country",
    "DeliveryOptions": "carrier deliveryDay timeSlot heatPack safePlace",
    "PaymentMethod": "cardNumber expiry securityCode nameOnCard saveCard",
    "PromoCode": "code giftCardNumber giftCardPin",
    "BillingAddress": "company vatNumber street postcode city country",
    "GiftMessage": "recipient message cardDesign hidePrices",
    "CarePlan": "plan wateringReminders repotting startDate",
    "PickupPoint": "postcode radius locker openingHours",
    "AccountOffer": "password passwordAgain rememberMe",
    "ReturnPolicy": "acceptsTerms acceptsPlantPassport",
    "OrderConfirm": "reference invoiceByEmail smsUpdates",
}
FIXES = (
    Fix(
        "shows the total in the cart's currency",
        "expected '12.50' to be '12,50 €'",
        "formats money by hand, so it loses the currency",
        "{(cart.total.minorUnits / 100).toFixed(2)}",
        "{formatMoney(cart.total)}",
    ),
    Fix(
        "submits once on a double click",
        "expected api.put to be called 1 time, but got 2",
        "leaves its button live while the request is out",
        '<Button type="submit">',
        '<Button type="submit" disabled={pending} aria-busy={pending}>',
    ),
    Fix(
        "moves the focus to its heading on an error",
        "expected <body> to be <h2>",
        "shows errors without moving the focus, so a screen reader misses them",
        "      setErrors(error.fields);",
        "      setErrors(error.fields);\n      heading.current?.focus();",
    ),
    Fix(
        "announces an error",
        "unable to find an element with the role 'alert'",
        "has a notice with no role",
        '<Notice tone="danger">',
        '<Notice tone="danger" role="alert">',
    ),
)


def _words(name: str) -> str:
    return re.sub(r"(?<!^)[A-Z]", r" \g<0>", name).lower()


def _source(name: str) -> str:
    fields = COMPONENTS[name].split()
    inputs = (
        f'      <Field\n        label="{_words(field).capitalize()}"\n        className={{styles.{field}}}\n'
        f"        value={{values.{field}}}\n        error={{errors.{field}}}\n"
        f"        onChange={{({field}) => setValues({{ ...values, {field} }})}}\n      />"
        for field in fields
    )
    return text_of(
        "component.tsx",
        Name=name,
        key=name[0].lower() + name[1:],
        title=_words(name).capitalize(),
        route=_words(name).replace(" ", "-"),
        types="\n".join(f"  {field}: string;" for field in fields),
        inputs="\n".join(inputs),
    )


def _styles(name: str, dice: random.Random) -> str:
    rules = (
        f".{field} {{\n  grid-column: span {dice.randint(1, 2)};\n  max-width: {dice.randint(8, 32)}rem;\n}}"
        for field in COMPONENTS[name].split()
    )
    sizes = {"columns": dice.randint(2, 4), "gap": dice.randint(2, 4), "shade": 100 * dice.randint(1, 3)}
    return text_of("component.css", rules="\n\n".join(rules), **sizes)


def _tests(name: str, fix: Fix, dice: random.Random, failing: bool) -> Call:
    tests = [f"{verb} {_words(field)}" for field in COMPONENTS[name].split() for verb in ("restores", "validates")]
    lines = [f" ✓ {name} > {test} {dice.randint(4, 90)}ms" for test in tests] if failing else []
    if failing:
        lines += [
            f" × {name} > {fix.test}\n\n FAIL {FOLDER}/{name}.test.tsx > {fix.test}",
            f"AssertionError: {fix.error}\n ❯ {FOLDER}/{name}.test.tsx:{dice.randint(40, 120)}:{dice.randint(5, 40)}\n",
        ]
    count = f"1 failed | {len(tests)} passed" if failing else f"{len(tests) + 1} passed"
    lines += [f"     Tests  {count} ({len(tests) + 1})", f"  Duration  {dice.uniform(0.8, 3):.2f}s"]
    return bash(f"npx vitest run {name}", "\n".join(lines), failing)


def listing() -> Call:
    endings = (".tsx", ".module.css", ".test.tsx")
    return bash(f"ls {FOLDER}", "\n".join(name + ending for name in sorted(COMPONENTS) for ending in endings))


def mend(agent: Agent, name: str) -> None:
    number = list(COMPONENTS).index(name)
    dice, fix, path = random.Random(name), FIXES[number % len(FIXES)], f"{FOLDER}/{name}.tsx"
    agent.use(read(path, _source(name)), read(f"{FOLDER}/{name}.module.css", _styles(name, dice)))
    if number % 3 == 1:
        sources = {f"{FOLDER}/{each}.tsx": _source(each) for each in COMPONENTS}
        agent.use(grep(dice.choice(["saveDraft(", "api.put(", "onDone:"]), FOLDER, sources))
    agent.use(_tests(name, fix, dice, failing=True))
    agent.use(edit(path, fix.old, fix.new), _tests(name, fix, dice, failing=False), saying=f"{name} {fix.finding}.")
