-- Leaves the receipt of a first try that has added its jobs. If the resend has overtaken it, it takes them
-- back before anyone sees them.
local function seal(ids)
  if not redis.call('SET', KEYS[2], ids[2] and table.concat(ids, ' ') or ids[1], 'PX', ARGV[1], 'NX') then
    redis.call('XDEL', KEYS[1], unpack(ids))
  end
end

