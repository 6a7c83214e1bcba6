local count, format, numbers = tonumber(ARGV[3]), '%0' .. ARGV[1] .. 'd', {}
local last = redis.call('INCRBY', KEYS[1], count)
if last == count then redis.call('EXPIRE', KEYS[1], ARGV[2]) end
for i = 1, count do numbers[i] = KEYS[1] .. string.format(format, last - count + i) end
return numbers
