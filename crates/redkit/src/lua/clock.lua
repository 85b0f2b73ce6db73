-- The server's clock. Lua's numbers hold these values exactly, but only `digits` prints them so.
local function clock_us()
  local time = redis.call('TIME')
  return time[1] * 1000000 + time[2]
end

local function clock_ms()
  return math.floor(clock_us() / 1000)
end

local function digits(number)
  return string.format('%d', number)
end

