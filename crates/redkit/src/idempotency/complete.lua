-- Stores results, each unless another attempt has claimed its id. A lapsed lease is no obstacle.
-- KEYS: the lines, then one record for each call
-- ARGV: ttl in ms, then for each call its done record and its running record
-- Reply: 1 if the result is stored, 0 if the id is another attempt's
local KEYS, ARGV = KEYS, ARGV
local calls, ttl = #KEYS - 1, ARGV[1]
wake_waiters()

if calls > 1 then
  local records, args, all_held = get_all(2, calls + 1), {digits(calls)}, true
  for i = 1, calls do
    local place = 2 * i
    all_held = all_held and records[i] == ARGV[place + 1]
    args[place], args[place + 1] = KEYS[i + 1], ARGV[place]
  end
  if all_held and set_all(args, ttl) then return 1 end
end

-- A later claim that was withdrawn, or a failover, leaves a failed record that is no newer than ours.
local function is_left_behind(record, running)
  local state, attempt, request = parse_record(record)
  local _, our_attempt, our_request = parse_record(running)
  return state == 'failed' and attempt <= our_attempt and request == our_request
end

local replies = {}
for i = 1, calls do
  local key, done, running = KEYS[i + 1], ARGV[2 * i], ARGV[2 * i + 1]
  local record = redis.pcall('GET', key)
  if type(record) == 'table' then
    replies[i] = record
  elseif record == running or not record or is_left_behind(record, running) then
    replies[i] = end_attempt(key, done, ttl)
  else
    replies[i] = record == done and 1 or 0
  end
end
return replies
