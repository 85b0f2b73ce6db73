-- Looks ids up.
-- KEYS: the segments
-- ARGV: one print for each call, then the number of calls for each segment
-- Reply: 0 if the id was certainly never inserted, or else 1
local ARGV, call, replies, offsets, last = ARGV, redis.call, {}, {}, 0
for segment, key in ipairs(KEYS) do
  local header, fault = read_header(key)
  local hashes, first = header and header.ready and header.hashes, last + 1
  last = first + string.byte(ARGV[#ARGV], segment)
  for i = first, last do
    local bit = fault or 1
    if hashes then
      put_offsets(header, ARGV[i], 1, offsets, 1, 1)
      for place = 1, hashes do
        bit = call('GETBIT', key, offsets[place])
        if bit == 0 then break end
      end
    end
    replies[i] = bit
  end
end
return replies
