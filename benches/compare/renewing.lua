local n = redis.call('INCR', KEYS[1])
redis.call('EXPIRE', KEYS[1], ARGV[2])
return KEYS[1] .. string.format('%0' .. ARGV[1] .. 'd', n)
