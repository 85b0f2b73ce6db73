-- Calls `add(i)` for each of a batch's `count` jobs, unless the receipt shows that another try has done so,
-- and then `finish()`, if there is one. Gives the jobs' ids. The receipt is the last of KEYS, and lives for
-- ARGV[1] ms. The last of ARGV lists the jobs' places in the first try, and is empty in that try, which may yet
-- be the last to arrive.
local function once_each(count, add, finish)
  local receipt, places = KEYS[#KEYS], ARGV[#ARGV]
  local earlier = redis.call('GET', receipt)
  local ids, noted, next_place = {}, {}, string.gmatch(places, '%d+')
  for id in string.gmatch(earlier or '', '%S+') do noted[#noted + 1] = id end
  for i = 1, count do
    local place = places == '' and i or tonumber(next_place())
    for gap = #noted + 1, place do noted[gap] = '-' end
    if noted[place] == '-' then noted[place] = add(i) end
    ids[i] = noted[place]
  end
  if finish then finish() end
  local text = table.concat(noted, ' ')
  if text ~= earlier then redis.call('SET', receipt, text, 'PX', ARGV[1]) end
  return ids
end

