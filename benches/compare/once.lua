local known = redis.call('GET', KEYS[2])
if known then return known end
local n = redis.call('INCR', KEYS[1])
if n == 1 then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
local number = KEYS[1] .. string.format('%0' .. ARGV[1] .. 'd', n)
redis.call('SET', KEYS[2], number, 'EX', ARGV[3])
return number
