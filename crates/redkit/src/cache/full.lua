-- 0 for the error of a server that can store nothing, which a cache outlives; any other error as it is.
local function zero_if_full(failure)
  return (failure.err:find('OOM') or failure.err:find('MISCONF')) and 0 or failure
end

