"""The commonest uses of `doc[name]`, which need neither a list of its values nor a date."""

import re

from streams.steps.scripts.painless.code import Code

SHORTCUTS = {
    "value": Code("doc.value({})"),
    "size()": Code("doc.count({})", always_int=True),
    "empty": Code("(doc.count({}) === 0)", "boolean"),
}
_MILLIS = re.compile(
    r'doc\.value\(("[^"\\]*")\)'
    r'\.(?:field\$\("millis", "getMillis\$0"\)|getMillis\$0\(\)|toInstant\$0\(\)\.toEpochMilli\$0\(\))'
)


def shortcut(member: str, name: Code) -> Code:
    return SHORTCUTS[member]._replace(js=SHORTCUTS[member].js.format(name.js))


def sparing_the_date(code: Code) -> Code:
    """Changes only the expressions that take a field's epoch milliseconds."""
    match = _MILLIS.fullmatch(code.js)
    return code._replace(js=f"(doc.millisOf({match[1]}) ?? {code.js})") if match else code
