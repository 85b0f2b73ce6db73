-- Takes the right to load entries, unless they have been stored meanwhile or someone else is loading them.
-- KEYS: the lines, then for each call the entry and its lease
-- ARGV: the lease in ms, the grace in ms, then for each call a token, the SHA-1 of an entry that the caller
--   cannot use (or nothing), and the channel on which to wake the caller (or nothing)
-- Reply: the entry; 1 if the lease is won; {the holder's token, its ms left}; 0 if the server can store nothing
local lines, length, grace = KEYS[1], ARGV[1], tonumber(ARGV[2])

-- Only values have a grace, so an absence is never stale.
local function is_stale(entry, stored)
  local left = grace > 0 and stored:sub(-11) ~= '___EMPTY___' and redis.call('PTTL', entry) or -1
  return left >= 0 and left <= grace
end

local function claim(entry, lease, token, unfit, channel)
  local stored = redis.pcall('GET', entry)
  if type(stored) == 'table' then return stored end
  local is_fit = stored and (unfit == '' or unfit ~= redis.sha1hex(stored))
  if is_fit and not is_stale(entry, stored) then return stored end

  local holder = redis.pcall('GET', lease)
  if type(holder) == 'table' then return holder end
  if holder and holder ~= token then
    if channel ~= '' then
      local now = clock_ms()
      join_line(lines, entry, read_line(lines, entry, now), channel, 's', now)
    end
    return {holder, redis.call('PTTL', lease)}
  end

  local taken = redis.pcall('SET', lease, token, 'PX', length)
  return taken.err and zero_if_full(taken) or 1
end

-- After a miss there is usually neither an entry nor a lease, and one count says so.
local calls = (#KEYS - 1) / 2
if calls > 1 and redis.call('EXISTS', unpack(KEYS, 2)) == 0 and set_new(calls, length, 3, 2, 3, 3) then return 1 end

local replies = {}
for i = 1, calls do
  replies[i] = claim(KEYS[2 * i], KEYS[2 * i + 1], ARGV[3 * i], ARGV[3 * i + 1], ARGV[3 * i + 2])
end
return replies
