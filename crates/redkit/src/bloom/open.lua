-- Creates a segment unless it exists.
-- KEYS: the segment
-- ARGV: a new generation, bits, hashes
-- Reply: the segment's generation
local header, fault = read_header(KEYS[1])
if header or fault then return fault or header.generation end
create(KEYS[1], ARGV[1], ARGV[2], ARGV[3])
return ARGV[1]
