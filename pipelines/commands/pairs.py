"""Flags of the form NAME=VALUE."""

from ...core.errors import InputError


def parse_pairs(arguments: list[str] | None, flag: str, name_optional: bool = False) -> dict[str, str] | None:
    if arguments is None:
        return None
    pairs: dict[str, str] = {}
    for argument in arguments:
        name, equals, value = argument.partition("=")
        if not equals:
            name, value = "", argument
        if not value or not (name or name_optional):
            raise InputError(f'{flag} takes NAME=VALUE, not "{argument}"')
        if name in pairs:
            raise InputError(f"{flag} is given twice for {name or 'one output; write each as OUTPUT=KEY'}")
        pairs[name] = value
    return pairs
