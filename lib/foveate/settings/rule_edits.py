"""Saves a rule that was made, changed or removed on the live page into the config file."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from foveate.settings.fields import validated
from foveate.settings.file import read_config, shown
from foveate.settings.load import make_settings
from foveate.settings.rules import RULE_KEYS, checked_rules
from foveate.settings.saving import as_typed, save, setting, spelt
from foveate.settings.schema import Rule, Settings
from foveate.settings.splice import Document, flow


class RuleEdit(BaseModel):
    name: str
    rule: dict[str, Any] | None
    """As in a config. It replaces the rule of that name, and None removes it."""


def rule_fields(rule: Rule) -> dict[str, Any]:
    """The rule as a config has it."""
    fields = rule.model_dump(include=set(RULE_KEYS), exclude_defaults=True)
    return {key: int(own) if isinstance(own, float) and own.is_integer() else own for key, own in fields.items()}


def save_rule(path: Path, edit: RuleEdit, check: Callable[[dict[str, Rule]], object]) -> None:
    """Raises UsageError, and leaves the file. So does `check`, for a rule with which the site could not start again."""
    settings = make_settings(path)
    rules, fields = dict(settings.alerts), None
    old = rules.pop(edit.name, None)
    if edit.rule is not None:
        checked = checked_rules({edit.name: edit.rule}, settings.cameras)
        rules |= validated(Settings, {"cameras": {}, "alerts": checked}).alerts
        check(checked)
        typed = (setting(read_config(path, variables=False), "alerts") or {}).get(edit.name)
        fields = as_typed(rule_fields(rules[edit.name]), old and rule_fields(old), typed)
    elif old is None:
        return
    by_hand = f"remove {shown(edit.name)} from `alerts`"
    by_hand = by_hand if fields is None else f"put `{flow(edit.name)}: {flow(fields)}` under `alerts`"
    save(path, partial(_edit, edit.name, fields), settings.model_copy(update={"alerts": rules}), by_hand)


def _edit(name: str, fields: dict[str, Any] | None, document: Document) -> None:
    root, line = document.root(), f"{flow(name)}: {flow(fields)}"
    if (entry := root.entry(spelt("alerts"))) is None:
        return document.append(root, f"alerts:\n{line}" if root.is_block else f'"alerts": {{{line}}}')
    key, rules = entry
    if not rules.is_mapping:
        return document.replace(key, rules, f"{{{line}}}")
    if (same := rules.entry(name.__eq__)) is None:
        return document.append(rules, line)
    return document.remove(rules, *same) if fields is None else document.replace(*same, flow(fields))
