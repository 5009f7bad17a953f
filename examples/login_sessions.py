"""Login state that every web process shares, and that ends after half an hour of silence.

Prints:
    The phone belongs to ann
    After logging out there: None
    The laptop still belongs to ann
    After logging out everywhere: None
"""

import hashlib
import secrets

import russet

IDLE_SECONDS = 30 * 60

r = russet.Redis(decode_responses=True)


def session_key(cookie: str) -> str:
    """Only a digest is stored, so a copy of the data lets nobody in."""
    return f"session:{hashlib.sha256(cookie.encode()).hexdigest()}"


def generation(user: str) -> str:
    return r.get(f"generation:{user}") or "0"


def log_in(user: str) -> str:
    cookie = secrets.token_urlsafe(32)
    r.set(session_key(cookie), f"{generation(user)}:{user}", ex=IDLE_SECONDS)
    return cookie


def user_of(cookie: str) -> str | None:
    session = r.getex(session_key(cookie), ex=IDLE_SECONDS)  # Each request restarts the clock.
    if session is None:
        return None
    born_in, _, user = session.partition(":")
    return user if born_in == generation(user) else None


def log_out(cookie: str) -> None:
    r.delete(session_key(cookie))


def log_out_everywhere(user: str) -> None:
    r.incr(f"generation:{user}")


phone, laptop = log_in("ann"), log_in("ann")
print("The phone belongs to", user_of(phone))
log_out(phone)
print("After logging out there:", user_of(phone))
print("The laptop still belongs to", user_of(laptop))
log_out_everywhere("ann")
print("After logging out everywhere:", user_of(laptop))
