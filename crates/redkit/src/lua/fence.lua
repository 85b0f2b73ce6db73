-- A number above every earlier one: the clock, or the last fence plus one if the clock has gone back.
-- With `count`, it is the first of that many in a row. Also gives the lowest number that is known to be above
-- every earlier one: the clock has passed those in between, so they are safe to use too. Needs clock.lua.
local function next_fence(mark, count)
  local a_week, more = '604800000', (count or 1) - 1
  local fence = clock_us()
  local last = tonumber(redis.pcall('SET', mark, digits(fence + more), 'PX', a_week, 'GET') or 0)
  if not last or last >= fence then
    fence = math.max(fence, (last or 0) + 1)
    redis.call('SET', mark, digits(fence + more), 'PX', a_week)
  end
  return fence, last and last > 0 and last + 1 or fence
end

