"""What the language's own methods and functions give. `returned` is what their callback does."""

from collections.abc import Sequence

from cronctl.effects import libraries
from cronctl.effects.values import (
    NOTHING,
    PLAIN,
    UNKNOWN,
    ClassInstance,
    Foreign,
    Function,
    Many,
    Text,
    Value,
    element_of,
    entry,
    item_of,
    one_of,
)


def method_result(target: Value, item: Value, name: str, arguments: Sequence[Value], returned: Value | None) -> Value:
    if name in ("map", "flatMap"):
        mapped = returned or UNKNOWN
        return mapped if name == "flatMap" and type(mapped) is Many else Many(mapped, is_array=True)
    if name == "reduce":
        return arguments[-1] if len(arguments) > 1 else item
    if type(target) is Text or target is PLAIN:
        return PLAIN
    if name in libraries.GIVES_ITEM:
        return item
    if name in libraries.GIVES_SAME_ITEMS:
        return Many(item_of(item) if name == "flat" and type(item) is Many else item, is_array=name != "values")
    key = (type(target) is Many and target.key) or PLAIN
    if name == "entries":
        return Many(entry(key, item))
    if name == "keys":
        return Many(key)
    if name not in libraries.COLLECTION_METHODS:
        return UNKNOWN
    return PLAIN


def global_result(name: str, first: Value, returned: Value | None) -> Value:
    if name in ("Object.assign", "Object.freeze", "Promise.resolve", "Promise.all", "structuredClone"):
        return first
    if name in ("Object.values", "Array.from"):
        return Many(returned or element_of(first))
    if name == "Object.entries":
        return Many(entry(PLAIN, item_of(first)))
    if name in ("Promise.race", "Promise.any"):
        return item_of(first)
    if name.startswith("Reflect.") or name in ("Object.fromEntries", "Object.create", "Promise.allSettled"):
        return UNKNOWN
    return PLAIN


def fill(collection: Value, added: Value) -> None:
    """A local list that began as `[]` holds whatever is pushed."""
    if type(collection) is not Many or not (collection.item is NOTHING or collection.is_filling):
        return
    collection.is_filling = True
    if type(added) in (ClassInstance, Function, Foreign) or added is UNKNOWN:
        collection.item = one_of([collection.item, added])
    elif collection.item is NOTHING:
        collection.item = added
