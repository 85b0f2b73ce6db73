-- Gives the versions of tags, makes those that are missing, and has each outlive an entry stamped with it.
-- KEYS: one tag for each call
-- ARGV: the ms that a tag must still last, then for each call a new version
-- Reply: the version; 0 if the server can store nothing

-- Any change of lifetime costs near caches their copy of the tag, so it gets twice what it needs.
local needed, replies = tonumber(ARGV[1]), {}
for i, tag in ipairs(KEYS) do
  local version = redis.pcall('GET', tag)
  if not version then
    local made = redis.pcall('SET', tag, ARGV[i + 1], 'PX', digits(2 * needed))
    version = made.err and zero_if_full(made) or ARGV[i + 1]
  elseif type(version) == 'string' and redis.call('PTTL', tag) < needed then
    redis.call('PEXPIRE', tag, digits(2 * needed))
  end
  replies[i] = version
end
return replies
