#!lua flags=no-writes,allow-stale
-- For redis_exporter's -script option. Each field of INFO seqno becomes redis_script_values{key="seqno_..."}.
-- The flags let it answer while writes are paused or refused, and on a replica that has lost its primary.

local figures = {}
for name, value in redis.call("INFO", "seqno"):gmatch("(seqno_[%w_]+):(%d+)\r\n") do
    table.insert(figures, name)
    table.insert(figures, value)
end

-- A server without the module has no such section.
local loaded = #figures > 0 and "1" or "0"
table.insert(figures, "seqno_loaded")
table.insert(figures, loaded)
return figures
