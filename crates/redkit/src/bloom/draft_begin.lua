-- Creates the draft of a segment, which lives only while it is renewed.
-- KEYS: the draft
-- ARGV: the rebuild's token, bits, hashes, lease in ms
-- Reply: 1 if the draft is this rebuild's, 0 if it is another's
local header, fault = read_header(KEYS[1])
if fault or header and header.generation ~= ARGV[1] then return fault or 0 end
if not header then create(KEYS[1], ARGV[1], ARGV[2], ARGV[3]) end
return redis.call('PEXPIRE', KEYS[1], ARGV[4])
