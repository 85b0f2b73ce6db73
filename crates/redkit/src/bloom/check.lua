-- Looks ids up in a segment.
-- KEYS: the segment
-- ARGV: one print for each call
-- Reply: 0 if the id was certainly never inserted, or else 1
local key, call = KEYS[1], redis.call
local header, fault = read_header(key)
if not (header and header.ready) then return fault or 1 end

local replies, offsets, hashes = {}, {}, header.hashes
for i = 1, #ARGV do
  put_offsets(header, ARGV[i], 1, offsets, 1, 1)
  local bit, place = 1, 0
  while bit == 1 and place < hashes do
    place = place + 1
    bit = call('GETBIT', key, offsets[place])
  end
  replies[i] = bit
end
return replies
