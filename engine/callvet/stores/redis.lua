-- Every operation of the Redis store. Redis runs a script atomically but does not roll it back, so each action
-- works out all of its sums before it changes a total or a record.
--
-- KEYS are the start time, the index of listed records, and every other key that the request names.
-- ARGV[1] is the request, as JSON in which a missing field stands for "none":
--   action   a name in `actions`, below
--   marker   the key that says what became of this commit, and marker_ms, how long to keep it
--   spends   each with key, extra_key, amount, cap and keep_ms
--   writes   each with key, before, after, keep_ms and listed
--   records  the keys to read
-- The reply is the start time, then the action's own reply.

local SINCE, INDEX = KEYS[1], KEYS[2]
local UNDONE = 'undone'
local PURGE_ENTRIES = 100 -- for each record written

local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now_ms = clock[1] * 1000 + math.floor(clock[2] / 1000)

-- Totals. Lua's numbers are doubles, so totals stay text and are added a digit at a time.

local function split(text)
  local whole, fraction = string.match(text, '^(%d+)%.?(%d*)$')
  if not whole then error('a total is damaged', 0) end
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

local function total(key)
  local text = redis.call('GET', key) or '0'
  split(text) -- fails if it is damaged
  return text
end

-- All that counts against each spend's cap so far.
local function totals()
  local found = {}
  for i, spend in ipairs(request.spends) do
    found[i] = total(spend.key)
    if spend.extra_key then found[i] = add(found[i], 1, total(spend.extra_key)) end
  end
  return found
end

local function within(cap, sum)
  return not cap or (cap:sub(1, 1) ~= '-' and add(cap, -1, sum) ~= nil)
end

local function put_total(spend, sum)
  if redis.call('PTTL', spend.key) < spend.keep_ms then
    redis.call('SET', spend.key, sum, 'PX', spend.keep_ms)
  else
    redis.call('SET', spend.key, sum, 'KEEPTTL')
  end
end

local function take_back_spends()
  totals() -- fails on a damaged total, before any is changed
  for _, spend in ipairs(request.spends) do
    redis.call('SET', spend.key, add(total(spend.key), -1, spend.amount) or '0', 'XX', 'KEEPTTL')
  end
end

-- Records. Redis expires them itself. The index is a sorted set of their keys, scored by when they expire.

local function record(key)
  return redis.call('GET', key) or nil
end

-- A record's terms are when it expires, if ever, and whether it is listed.
local function new_terms(write)
  return {expires = write.keep_ms and now_ms + write.keep_ms, listed = write.listed}
end

local function stored_terms(key)
  local left = redis.call('PTTL', key)
  return {expires = left >= 0 and now_ms + left or nil, listed = redis.call('ZSCORE', INDEX, key) ~= false}
end

local function put_record(key, value, terms)
  if value then
    redis.call('SET', key, value)
    if terms.expires then redis.call('PEXPIREAT', key, terms.expires) end
  else
    redis.call('DEL', key)
  end
  if value and terms.listed then
    redis.call('ZADD', INDEX, terms.expires or '+inf', key)
  else
    redis.call('ZREM', INDEX, key)
  end
  local expired = redis.call('ZCOUNT', INDEX, '-inf', now_ms)
  if expired > 0 then redis.call('ZREMRANGEBYRANK', INDEX, 0, math.min(expired, PURGE_ENTRIES) - 1) end
end

-- Markers. A commit's marker holds its outcome as JSON, or UNDONE.

local function mark(text)
  redis.call('SET', request.marker, text, 'PX', request.marker_ms)
end

local function applied_outcome()
  local marker = record(request.marker)
  local outcome = marker and marker ~= UNDONE and cjson.decode(marker)
  return outcome and outcome.applied and outcome
end

local function take_back(old_terms)
  mark(UNDONE)
  take_back_spends()
  for i, write in ipairs(request.writes) do
    if record(write.key) == write.after then
      put_record(write.key, write.before, old_terms and old_terms[i] or new_terms(write))
    end
  end
end

local actions = {}

function actions.read()
  local values = {}
  for i, key in ipairs(request.records) do values[i] = redis.call('GET', key) end
  return {totals(), values}
end

function actions.listed()
  local values = {}
  for _, key in ipairs(redis.call('ZRANGEBYSCORE', INDEX, now_ms + 1, '+inf')) do
    values[#values + 1] = record(key)
  end
  return values
end

local function try_commit()
  local applied, before, sums, old_terms = true, totals(), {}, {}
  for i, spend in ipairs(request.spends) do
    local counted = add(before[i], 1, spend.amount)
    applied = applied and within(spend.cap, counted)
    sums[i] = spend.extra_key and add(total(spend.key), 1, spend.amount) or counted
  end
  for i, write in ipairs(request.writes) do
    applied = applied and record(write.key) == write.before
    old_terms[i] = stored_terms(write.key)
  end
  local outcome = {applied = applied, totals = before, old_terms = old_terms}
  mark(cjson.encode(outcome))
  if applied then
    for i, spend in ipairs(request.spends) do put_total(spend, sums[i]) end
    for _, write in ipairs(request.writes) do put_record(write.key, write.after, new_terms(write)) end
  end
  return outcome
end

-- A commit that arrives twice gets the same answer twice, and is applied at most once.
function actions.commit()
  local marker = record(request.marker)
  if marker == UNDONE then error('this commit has been undone', 0) end
  local outcome = marker and cjson.decode(marker) or try_commit()
  return {outcome.applied and 1 or 0, outcome.totals}
end

-- For a commit that is known to have been applied, however long ago.
function actions.undo()
  if record(request.marker) ~= UNDONE then take_back() end
end

-- Replies 1 if the spends were given back. The marker gives the same answer to a request that arrives twice.
function actions.refund()
  local receipt = request.writes[1]
  if record(request.marker) == UNDONE then return 1 end
  if record(receipt.key) ~= receipt.before then return 0 end
  take_back_spends()
  put_record(receipt.key, receipt.after, new_terms(receipt))
  mark(UNDONE)
  return 1
end

-- For a commit whose reply never came. Replies 1 if it was applied, and so needs roll_back.
-- Otherwise it may yet arrive, and the marker will make it fail.
function actions.cancel()
  if applied_outcome() then return 1 end
  mark(UNDONE)
end

-- Unlike undo, this gives each record the terms that it had before.
function actions.roll_back()
  local outcome = applied_outcome()
  if outcome then take_back(outcome.old_terms) end
end

-- A replica refuses this write even when it would change nothing, so no action is ever answered from a replica.
redis.call('SET', SINCE, string.format('%s.%06d', clock[1], clock[2]), 'NX')

-- An error above comes from the server's state, and may pass. One from here on would happen again.
local ok, reply = pcall(actions[request.action])
if not ok then return redis.error_reply('CALLVET ' .. (type(reply) == 'table' and reply.err or reply)) end
return {redis.call('GET', SINCE), reply or false}
