-- Stores what bucket_usual.lua has allowed. It is apart so that a lone check sets up none of the helpers.
if usual_writes then
  set_each(usual_writes, #usual_writes, usual_ttl)
  return usual_replies
end

