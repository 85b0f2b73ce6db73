-- The member that stands on a roll beside a writer's token, with the same score.
local WRITER = 'writer'

