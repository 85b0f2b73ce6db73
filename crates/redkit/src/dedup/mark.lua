-- Marks the ids that have no mark.
-- KEYS: one mark for each call
-- ARGV: lifetime in ms, then one token for each call; or one token for all, whose keys then all differ
-- Reply: 1 if the mark is this call's, by this try or an earlier one; 0 if it is another's
local ttl, calls = ARGV[1], #KEYS
local shared = #ARGV == 2 and ARGV[2]

local function mark(key, token)
  local outcome = redis.pcall('SET', key, token, 'PX', ttl, 'NX') or redis.pcall('GET', key)
  if type(outcome) == 'table' then return outcome.err and outcome or 1 end
  return outcome == token and 1 or 0
end

if calls == 1 then return mark(KEYS[1], ARGV[2]) end

local holders, replies, taken = get_all(1, calls), {}, {}
local args, count, own = {false}, 0, 0
for i = 1, calls do
  local key, token = KEYS[i], shared or ARGV[i + 1]
  local holder = holders[i] or taken[key]
  if not holder then
    if not shared then taken[key] = token end
    count = count + 1
    args[2 * count], args[2 * count + 1] = key, token
    holder = token
  end
  replies[i] = holder == token and 1 or 0
  own = own + replies[i]
end

args[1] = digits(count)
if count == 0 or set_all(args, ttl, true) then
  return own == calls and 1 or own == 0 and 0 or replies
end

-- There is no MSETEX, or one of the keys that looked absent is of another type.
for i = 1, calls do
  if not holders[i] then replies[i] = mark(KEYS[i], shared or ARGV[i + 1]) end
end
return replies
