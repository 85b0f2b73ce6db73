-- Puts a draft in its segment's place, ready.
-- KEYS: the segment, its draft
-- ARGV: the rebuild's token
-- Reply: 1 if it is in place, by this try or an earlier one; 0 if the draft has been lost
if own_header(KEYS[2], ARGV[1]) then
  redis.call('RENAME', KEYS[2], KEYS[1])
elseif not own_header(KEYS[1], ARGV[1]) then
  return 0
end
redis.call('PERSIST', KEYS[1])
set_ready(KEYS[1])
return 1
