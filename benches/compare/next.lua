local n = redis.call('INCR', KEYS[1])
if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
return KEYS[1] .. string.format('%0' .. ARGV[1] .. 'd', n)
