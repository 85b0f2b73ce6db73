-- How many more lapsed reservations this run may return, over all its items, without holding the server up.
local lapses_left = 1000

