"""The days on which a user signed in, at one bit a day.

Prints:
    Days in March: 6
    The first was day 2
    Run up to the 12th: 4 days
    Bytes used: 2
"""

from datetime import date

import russet

r = russet.Redis()


def month_key(user: str, day: date) -> str:
    return f"sign-ins:{user}:{day:%Y-%m}"


def sign_in(user: str, day: date) -> None:
    r.setbit(month_key(user, day), day.day - 1, 1)


def run_this_month(user: str, today: date) -> int:
    """Read the month so far as one number, whose lowest bit is today, and count its last ones."""
    [days] = r.bitfield(month_key(user, today)).get(f"u{today.day}", 0).execute()
    return (days ^ (days + 1)).bit_length() - 1


for day_of_month in 2, 5, 9, 10, 11, 12, 12:
    sign_in("ann", date(2026, 3, day_of_month))

today = date(2026, 3, 12)
print("Days in March:", r.bitcount(month_key("ann", today)))
print("The first was day", r.bitpos(month_key("ann", today), 1) + 1)
print("Run up to the 12th:", run_this_month("ann", today), "days")
print("Bytes used:", r.strlen(month_key("ann", today)))
