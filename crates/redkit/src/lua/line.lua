-- Clients waiting for a key, in the order in which they came. Needs clock.lua.
--
-- The lines of all keys share one hash (the slot key `line`), so that a batch learns from a single EXISTS
-- that nobody waits. A field is the key; its value is "channel,mode,deadline" for each client, with spaces
-- between. The mode is `x` for a client that wants the key alone and `s` for one that can share it.
-- Waiting works without a line, only slower, so no failure here fails a call.
local PLACE_LASTS_MS = 1500

local function anyone_waits(lines)
  return redis.call('EXISTS', lines) == 1
end

local function parse_line(text, now)
  local line = {}
  if type(text) == 'string' then
    for channel, mode, deadline in string.gmatch(text, '([^ ,]+),(%a),(%d+)') do
      if tonumber(deadline) > now then
        line[#line + 1] = {channel = channel, mode = mode, deadline = deadline}
      end
    end
  end
  return line
end

-- The clients that have looked lately enough to be taken for alive.
local function read_line(lines, key, now)
  return parse_line(redis.pcall('HGET', lines, key), now)
end

local function write_line(lines, key, line)
  local places = {}
  for i, place in ipairs(line) do
    places[i] = place.channel .. ',' .. place.mode .. ',' .. place.deadline
  end
  if places[1] then
    redis.pcall('HSET', lines, key, table.concat(places, ' '))
    redis.pcall('PEXPIRE', lines, digits(PLACE_LASTS_MS))
  else
    redis.pcall('HDEL', lines, key)
  end
end

local function place_of(line, channel)
  for i, place in ipairs(line) do
    if place.channel == channel then return i end
  end
end

-- Joins at the back, or keeps the place that the client has.
local function join_line(lines, key, line, channel, mode, now)
  if not line[1] then
    -- A new field pays for a look at two old ones, so those of dead clients cannot pile up.
    local fields = redis.pcall('HRANDFIELD', lines, '2', 'WITHVALUES')
    for i = 1, #fields, 2 do
      if not parse_line(fields[i + 1], now)[1] then redis.pcall('HDEL', lines, fields[i]) end
    end
  end
  line[place_of(line, channel) or #line + 1] = {channel = channel, mode = mode, deadline = digits(now + PLACE_LASTS_MS)}
  write_line(lines, key, line)
end

local function leave_line(lines, key, line, channel)
  local place = place_of(line, channel)
  if place then
    table.remove(line, place)
    write_line(lines, key, line)
  end
end

-- Wakes the first client, and if it can share, those behind it that can too.
local function wake_front(line, key)
  for i, place in ipairs(line) do
    if i > 1 and (place.mode == 'x' or line[1].mode == 'x') then break end
    redis.pcall('PUBLISH', place.channel, key)
  end
end

