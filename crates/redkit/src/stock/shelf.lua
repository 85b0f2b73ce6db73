-- An item's level and reservations, for every script that changes them. Needs clock.lua and budget.lua.
-- KEYS start with: the level, the reservations
local EXACT = 2 ^ 53
local now = clock_us()
local now_ms = math.floor(now / 1000)

-- `level` is false for an item that is not stocked. `left` is the same for a reply: a number, or digits
-- where refunds have lifted it past what Lua holds exactly.
local level, left, unsaved

-- As redis.call, but its error names the key, since the caller knows only that of the level.
local function call_helper(command, key, ...)
  local reply = redis.pcall(command, key, ...)
  if type(reply) == 'table' and reply.err then return nil, {err = reply.err .. ' (' .. key .. ')'} end
  return reply
end

local function read_level(text)
  level = text and tonumber(text)
  left = level and (level < EXACT and level or text)
end

local function save_level()
  if unsaved then redis.call('SET', KEYS[1], digits(level)) end
  unsaved = false
end

local function adjust(by)
  if level < EXACT and level + by < EXACT then
    level, left, unsaved = level + by, level + by, true
  else
    save_level()
    redis.call('INCRBY', KEYS[1], digits(by))
    read_level(redis.call('GET', KEYS[1]))
  end
end

-- Takes in the stored level, and returns to it the reservations whose time is up. If the script cannot
-- go on, gives its reply: an error, `stray` for a level that is no count, or `AGAIN` if more have lapsed
-- than one run may return.
local function open_shelf(text)
  if type(text) == 'table' then return text end
  if text and not string.find(text, '^%d+$') then return 'stray' end
  read_level(text)
  local lapsed, failure = call_helper('ZRANGEBYSCORE', KEYS[2], '0', digits(now_ms), 'LIMIT', '0', math.max(lapses_left, 1))
  if failure or not lapsed[1] then return failure end
  redis.call('ZREM', KEYS[2], unpack(lapsed))
  for i = 1, level and #lapsed or 0 do adjust(tonumber(string.match(lapsed[i], '^%d+')) or 0) end
  save_level()
  lapses_left = lapses_left - #lapsed
  return lapses_left <= 0 and {err = 'AGAIN lapsed reservations are still being returned'} or nil
end

