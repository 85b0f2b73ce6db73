-- Adds jobs at the back. This is the first try; push_again.lua follows, for a resend.
-- KEYS: the stream, the receipt
-- ARGV: the receipt's lifetime, a payload for each call, the places
-- Reply: each job's id
local call, stream, ARGV = redis.call, KEYS[1], ARGV
if ARGV[#ARGV] == '' then
  local ids = {false}
  for i = 1, #ARGV - 2 do ids[i] = call('XADD', stream, '*', 'job', ARGV[i + 1]) end
  seal(ids)
  return ids[2] and ids or ids[1]
end

