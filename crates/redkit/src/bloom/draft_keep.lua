-- Has a draft live on, or with a lease of 0 deletes it.
-- KEYS: the draft
-- ARGV: the rebuild's token, lease in ms
-- Reply: 1, or 0 if the draft has been lost
return own_header(KEYS[1], ARGV[1]) and redis.call('PEXPIRE', KEYS[1], ARGV[2]) or 0
