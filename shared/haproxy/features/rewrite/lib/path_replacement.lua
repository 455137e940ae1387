-- Applies a `Replacement` of shared/haproxy/features/rewrite/path-replacement.ts.
local hawser = require("hawser")

local path_replacement = {}

local WHOLE_PATH = 9999999

-- What follows the first segment of a path as it was sent, and that segment. Routing takes `%2F` for a slash.
local function after_segment(path)
  local start = 1
  while true do
    local _, last = path:find("^/", start)
    last = last or select(2, path:find("^%%2[Ff]", start))
    if not last then break end
    start = last + 1
  end
  local ending = math.min(path:find("/", start, true) or #path + 1, path:find("%%2[Ff]", start) or #path + 1)
  return path:sub(ending), path:sub(start, ending - 1)
end

-- The prefix was matched on the normalised path, and what follows it stays as the client sent it.
-- Nil if a snippet has moved the path out of the prefix.
function path_replacement.replaced(txn, cut, start)
  if cut == WHOLE_PATH then return start end
  local rest = txn.sf:path()
  for matched in txn:get_var("txn.path"):sub(1, cut):gmatch("[^/]+") do
    local segment
    rest, segment = after_segment(rest)
    if hawser.unescape(segment) ~= hawser.unescape(matched) then return nil end
  end
  rest = rest:gsub("^%%2[Ff]", "/")
  if start ~= "/" then return start .. rest end
  return rest ~= "" and rest or "/"
end

return path_replacement
