-- HAProxy is built with Lua 5.3 or 5.4.
std = "lua53"
max_line_length = 120
-- A method need not use `self`.
self = false
read_globals = { "core", "filter", "Map", "Regex" }

-- wrk embeds LuaJIT, and calls the functions that a script defines.
files["test/bench"] = { std = "luajit", globals = { "request" }, new_read_globals = { "wrk" } }
