-- Goes before acquire.lua, and takes a lone free lock that nobody waits for. In a Cluster most batches are
-- one call, and would spend as long setting up the rest of the script as on this.
if not KEYS[4] and (ARGV[2] == 'barge' or ARGV[2] == 'defer' and redis.call('EXISTS', KEYS[2]) == 0)
  and redis.call('SET', KEYS[3], ARGV[4], 'PX', ARGV[1], 'NX') then
  return next_fence(KEYS[1])
end

