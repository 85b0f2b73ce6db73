-- Looks ids up in a segment.
-- KEYS: the segment
-- ARGV: one print for each call
-- Reply: 0 if the id was certainly never inserted, or else 1
local key = KEYS[1]
local header, fault = read_header(key)
if not (header and header.ready) then return fault or 1 end

local function is_clear(offset)
  return redis.call('GETBIT', key, offset) == 0
end
local replies = {}
for i = 1, #ARGV do
  replies[i] = any_bit(header, ARGV[i], 1, is_clear) and 0 or 1
end
return replies
