"""Unique visitors by day and by week, within about 1%, in 12 kB a day.

Prints:
    Monday: about 20 thousand
    Monday and Tuesday: about 30 thousand
    Bytes for the week: 12304
"""

import russet

r = russet.Redis()

r.pfadd("visitors:monday", *(f"user{number}" for number in range(20_000)))
r.pfadd("visitors:tuesday", *(f"user{number}" for number in range(10_000, 30_000)))
r.pfmerge("visitors:week", "visitors:monday", "visitors:tuesday")

print(f"Monday: about {r.pfcount('visitors:monday') / 1000:.0f} thousand")
print(f"Monday and Tuesday: about {r.pfcount('visitors:week') / 1000:.0f} thousand")
print("Bytes for the week:", r.strlen("visitors:week"))
