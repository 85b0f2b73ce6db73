-- The values of a list of string keys: false for one that is absent, and an error table for one of
-- another type, which MGET alone would show as absent.
local function get_strings(keys)
  if not keys[2] then return {redis.pcall('GET', keys[1])} end
  local values, absent, count = redis.call('MGET', unpack(keys)), {}, 0
  for i = 1, #keys do
    if not values[i] then
      count = count + 1
      absent[count] = keys[i]
    end
  end
  if count > 0 and redis.call('EXISTS', unpack(absent)) > 0 then
    for i = 1, #keys do values[i] = values[i] or redis.pcall('GET', keys[i]) end
  end
  return values
end

