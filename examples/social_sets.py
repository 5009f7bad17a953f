"""Likes, common friends and a prize draw, on sets.

Prints:
    2 likes; ann's is among them: True
    Friends of both ann and bob: ['cy', 'dee']
    ann may know: ['eve']
    3 prizes went to 3 people; 97 are left in the draw
"""

import russet

r = russet.Redis(decode_responses=True)

for user in "ann", "bob", "ann", "cy":  # A second like counts once.
    r.sadd("likes:post:1", user)
r.srem("likes:post:1", "cy")
liked = bool(r.sismember("likes:post:1", "ann"))
print(f"{r.scard('likes:post:1')} likes; ann's is among them: {liked}")

r.sadd("friends:ann", "bob", "cy", "dee")
r.sadd("friends:bob", "ann", "cy", "dee", "eve")
print("Friends of both ann and bob:", sorted(r.sinter("friends:ann", "friends:bob")))
print("ann may know:", sorted(set(r.sdiff("friends:bob", "friends:ann")) - {"ann"}))

r.sadd("draw", *(f"user{number}" for number in range(100)))
winners = [r.spop("draw"), *r.spop("draw", 2)]  # SPOP removes them, so nobody wins twice.
print(f"3 prizes went to {len(set(winners))} people; {r.scard('draw')} are left in the draw")
