"""A user: its passwords and selectors, as the rules of ACL SETUSER make them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from russet.declare.command import Command
from russet.declare.replies import text
from russet.features.acl.selector import BAD_SYNTAX, Denial, RuleError, Selector, has_separator

DEFAULT_NAME = b"default"


@dataclass(slots=True)
class User:
    """Rules are applied to a copy, which replaces the user only if all of them are good."""

    name: bytes
    enabled: bool = False
    needs_password: bool = True
    hashes: list[bytes] = field(default_factory=list)
    """Of its passwords: SHA-256, in hexadecimal."""
    payload_rule: bytes = b"sanitize-payload"
    """Only kept to be shown: RESTORE checks every payload."""
    selectors: list[Selector] = field(default_factory=list)
    """The first takes the rules that are not in parentheses."""

    @classmethod
    def blank(cls, name: bytes, all_channels: bool) -> "User":
        if has_separator(name):
            raise RuleError("Usernames can't contain spaces or null characters")
        return cls(name, selectors=[_blank_selector(all_channels)])

    def copy(self) -> "User":
        return replace(self, hashes=[*self.hashes], selectors=[s.copy() for s in self.selectors])

    @property
    def is_restricted(self) -> bool:
        return not any(selector.allows_everything for selector in self.selectors)

    def apply(self, rule: bytes, all_channels: bool) -> None:
        """`all_channels` is what a selector starts with."""
        match word := rule.lower():
            case b"":
                pass
            case b"on" | b"off":
                self.enabled = word == b"on"
            case b"sanitize-payload" | b"skip-sanitize-payload":
                self.payload_rule = word
            case b"nopass" | b"resetpass":
                self.hashes, self.needs_password = [], word == b"resetpass"
            case b"clearselectors":
                del self.selectors[1:]
            case b"reset":
                for each in (b"off", b"resetpass", b"sanitize-payload"):
                    self.apply(each, all_channels)
                self.selectors = [_blank_selector(all_channels)]
            case _ if rule.startswith((b">", b"#")):
                self._add_password(_hash_in(rule))
            case _ if rule.startswith((b"<", b"!")):
                self._remove_password(_hash_in(rule))
            case _ if rule.startswith(b"(") and rule.endswith(b")"):
                self.selectors.append(_parse_selector(rule[1:-1], all_channels))
            case _:
                self.selectors[0].apply(rule)

    def _add_password(self, digest: bytes) -> None:
        self.needs_password = True
        if digest not in self.hashes:
            self.hashes.append(digest)

    def _remove_password(self, digest: bytes) -> None:
        if digest not in self.hashes:
            raise RuleError("The password you are trying to remove from the user does not exist")
        self.hashes.remove(digest)

    def flags(self) -> list[bytes]:
        nopass = [] if self.needs_password else [b"nopass"]
        return [b"on" if self.enabled else b"off", *nopass, self.payload_rule]

    def rules(self) -> list[bytes]:
        """Those that make it from a blank user."""
        root, *others = (selector.rules() for selector in self.selectors)
        hashes = [b"#" + digest for digest in self.hashes]
        return self.flags() + hashes + root + [b"(%b)" % b" ".join(rules) for rules in others]

    def line(self) -> bytes:
        return b" ".join([b"user", self.name, *self.rules()])

    def accepts(self, digest: bytes) -> bool:
        import hmac

        matches = sum(hmac.compare_digest(digest, held) for held in self.hashes)
        return self.enabled and (matches > 0 or not self.needs_password)

    def denial(self, command: Command, argv: Sequence[bytes]) -> Denial | None:
        denials = []
        for selector in self.selectors:
            if (denial := selector.denial(command, argv)) is None:
                return None
            denials.append(denial)
        return max(denials)

    def allows_channel(self, name: bytes, *, is_pattern: bool) -> bool:
        return any(each.allows_channel(name, is_pattern=is_pattern) for each in self.selectors)


def password_hash(password: bytes) -> bytes:
    import hashlib  # It loads OpenSSL, which takes several megabytes.

    return hashlib.sha256(password).hexdigest().encode()


def join_selectors(words: Iterable[bytes]) -> Iterator[bytes]:
    """Make one rule of each selector that is spread over several words."""
    opened: list[bytes] = []
    for word in words:
        if not opened and not word.startswith(b"("):
            yield word
            continue
        opened.append(word)
        if word.endswith(b")"):
            yield b" ".join(opened)
            opened = []
    if opened:
        raise RuleError(f"Unmatched parenthesis in acl selector starting at '{text(opened[0])}'.")


def _blank_selector(all_channels: bool) -> Selector:
    return Selector(channels=None if all_channels else {})


def _parse_selector(rules: bytes, all_channels: bool) -> Selector:
    selector = _blank_selector(all_channels)
    for rule in rules.split():
        selector.apply(rule)
        if rule.endswith(b")"):  # In a saved file it would end the selector early.
            raise RuleError(BAD_SYNTAX)
    return selector


def _hash_in(rule: bytes) -> bytes:
    if rule.startswith((b">", b"<")):
        return password_hash(rule[1:])
    if not re.fullmatch(rb"[0-9a-f]{64}", rule[1:]):
        raise RuleError(
            "The password hash must be exactly 64 characters and contain only lowercase "
            "hexadecimal characters"
        )
    return rule[1:]
