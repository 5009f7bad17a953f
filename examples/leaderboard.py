"""A leaderboard, and topics that trend over the last hours, on sorted sets.

Prints:
    1. bob 70
    2. ann 65
    3. cy 40
    ann is in place 2
    Trending: rust, python, redis
"""

import russet

r = russet.Redis(decode_responses=True)

for player, points in [("ann", 30), ("bob", 70), ("cy", 40), ("ann", 35), ("dee", 10)]:
    r.zincrby("leaderboard", points, player)

top_three = r.zrange("leaderboard", 0, 2, desc=True, withscores=True, score_cast_func=int)
for place, (player, score) in enumerate(top_three, start=1):
    print(f"{place}. {player} {score}")
print("ann is in place", r.zrevrank("leaderboard", "ann") + 1)


# One set an hour, so that old mentions expire. The braces keep them in one slot of a cluster.
def mention(topic: str, hour: int, times: int) -> None:
    with r.pipeline() as transaction:
        transaction.zincrby(f"{{topics}}:{hour}", times, topic)
        transaction.expire(f"{{topics}}:{hour}", 3 * 3600)
        transaction.execute()


def trending(hour: int) -> list[str]:
    halved_each_hour = {f"{{topics}}:{hour - age}": 0.5**age for age in range(3)}
    r.zunionstore("{topics}:trending", halved_each_hour)
    return r.zrange("{topics}:trending", 0, 2, desc=True)


mention("redis", hour=10, times=100)
mention("python", hour=11, times=60)
mention("rust", hour=12, times=40)
print("Trending:", ", ".join(trending(hour=12)))
