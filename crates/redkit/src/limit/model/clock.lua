-- Stands in for lua/clock.lua: the time is the last batch argument.
local function clock_us()
  return ARGV[#ARGV - 1] + 0
end

local function digits(number)
  return string.format('%d', number)
end

-- Runs a script, then takes away the expiries that it set, since those run on the real clock.
local function outlasting(script)
  local reply = script()
  for _, key in ipairs(KEYS) do redis.call('PERSIST', key) end
  return reply
end

