"""Totals in Redis, shared by many hosts. One script does the whole of a spend on the server."""

import re
from collections.abc import Sequence
from decimal import Decimal
from urllib.parse import parse_qs, urlsplit

from redis import ConnectionPool, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from callvet.data.store import Spend, StoreError
from callvet.reading.numbers import EXACT, spelled

# The braces put every total in one cluster slot, as a script over several keys requires.
PREFIX = "callvet:{v1}:"
TIMEOUT_SECONDS = 2.0

# ARGV is "read", "spend" or "release", then for each key its amount, its cap or "", and milliseconds to keep.
# Lua's numbers are doubles, so totals stay text and are added a digit at a time.
_SCRIPT = """
local function split(text)
  local whole, fraction = string.match(text, '^(%d+)%.?(%d*)$')
  if not whole then error('a total is damaged') end
  return whole, fraction
end

-- a + sign * b, or nil if that is below zero
local function add(a, sign, b)
  local a_whole, a_fraction = split(a)
  local b_whole, b_fraction = split(b)
  local width = math.max(#a_whole, #b_whole) + 1
  local places = math.max(#a_fraction, #b_fraction)
  a = string.rep('0', width - #a_whole) .. a_whole .. a_fraction .. string.rep('0', places - #a_fraction)
  b = string.rep('0', width - #b_whole) .. b_whole .. b_fraction .. string.rep('0', places - #b_fraction)
  local digits, carry = {}, 0
  for i = #a, 1, -1 do
    local sum = a:byte(i) - 48 + sign * (b:byte(i) - 48) + carry
    digits[i], carry = string.char(48 + sum % 10), math.floor(sum / 10)
  end
  if carry < 0 then return nil end
  local whole = table.concat(digits, '', 1, width):match('[1-9]%d*') or '0'
  local fraction = table.concat(digits, '', width + 1, #a):match('^%d*[1-9]')
  return fraction and whole .. '.' .. fraction or whole
end

local action, before, after, fits = ARGV[1], {}, {}, true
for i, key in ipairs(KEYS) do
  local amount, cap = ARGV[3 * i - 1], ARGV[3 * i]
  local stored = redis.call('GET', key)
  before[i] = stored or '0'
  if action == 'release' then
    after[i] = stored and (add(stored, -1, amount) or '0')
  else
    after[i] = add(before[i], 1, amount)
    if cap ~= '' and (cap:sub(1, 1) == '-' or not add(cap, -1, after[i])) then fits = false end
  end
end

-- Redis does not roll a script back, so nothing is written until every sum is known.
if action ~= 'read' and fits then
  for i, key in ipairs(KEYS) do
    local keep = ARGV[3 * i + 1]
    if action == 'spend' and redis.call('PTTL', key) < tonumber(keep) then
      redis.call('SET', key, after[i], 'PX', keep)
    elseif after[i] then
      redis.call('SET', key, after[i], 'KEEPTTL')
    end
  end
end
return before
"""


class RedisStore:
    def __init__(self, url: str) -> None:
        try:
            self._pool = _pool(url)
        except Exception:
            # The parsers' own errors quote the URL.
            raise StoreError(
                "the Redis URL is malformed or has an unknown option: write redis://host:port/database, "
                "and percent-encode any password"
            ) from None
        self._script = Redis(connection_pool=self._pool).register_script(_SCRIPT)
        self._closed = False

    def spend(self, spends: Sequence[Spend], *, commit: bool) -> list[Decimal]:
        return self._run("spend" if commit else "read", spends)

    def release(self, spends: Sequence[Spend]) -> None:
        self._run("release", spends)

    def close(self) -> None:
        self._closed = True
        self._pool.disconnect()

    def _run(self, action: str, spends: Sequence[Spend]) -> list[Decimal]:
        if self._closed:
            raise StoreError("cannot keep budgets in Redis: the store is closed")
        try:
            arguments = [action]
            for spend in spends:
                cap = "" if spend.cap is None else _text(spend.cap)
                arguments += [_text(spend.amount), cap, str(max(spend.keep_seconds * 1000, 1))]
            totals = self._script([PREFIX + spend.key for spend in spends], arguments)
            return [Decimal(total if isinstance(total, str) else total.decode()) for total in totals]
        except Exception as error:  # a bad option in the URL can surface as any type, on connecting
            raise StoreError(f"cannot keep budgets in Redis: {self._describe(error)}") from None

    def _describe(self, error: Exception) -> str:
        # A server that does not know a command quotes its arguments, and AUTH's is the password.
        text = str(error).partition(", with args")[0]
        for option in ("password", "ssl_password"):
            if secret := self._pool.connection_kwargs.get(option):
                text = text.replace(secret, "***")
        return f"{type(error).__name__}: {text}"


def _pool(url: str) -> ConnectionPool:
    """Check the URL without connecting. redis-py alone would read a mistake as localhost or database 0."""
    parts = urlsplit(url)
    parse_qs(parts.query, strict_parsing=True)
    if parts.scheme == "unix":
        located = bool(parts.path and not parts.hostname)
    else:
        located = bool(parts.hostname and re.fullmatch(r"(/[0-9]*)?/?", parts.path))
    if not located or parts.fragment:
        raise ValueError
    # A command whose reply was lost may have run, so none is sent twice. The pool itself replaces a
    # connection that the server has closed, before sending anything on it.
    pool = ConnectionPool.from_url(
        url,
        retry=Retry(NoBackoff(), 0),
        socket_timeout=TIMEOUT_SECONDS,
        socket_connect_timeout=TIMEOUT_SECONDS,
        protocol=2,
        max_connections=2**31,
    )
    pool.connection_class(**pool.connection_kwargs)  # refuses unknown options
    return pool


def _text(number: Decimal) -> str:
    return spelled(EXACT.normalize(number)) if number else "0"
