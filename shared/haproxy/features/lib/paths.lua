-- The forms of a request's path.
local hawser = require("hawser")

local paths = {}

-- The form of `normalisePath` in shared/base/paths.ts, from a decoded path. Nil for one that no server should see.
function paths.normalise(path)
  if path:find("%z") then return nil end
  local segments = {}
  for segment in path:gmatch("[^/]+") do
    if segment == ".." then
      if not table.remove(segments) then return nil end
    elseif segment ~= "." then
      segments[#segments + 1] = segment
    end
  end
  local ending = #segments > 0 and path:find("/%.?%.?$") and "/" or ""
  return hawser.escape_path("/" .. table.concat(segments, "/") .. ending)
end

-- Whether a decoded path has a `..` that some server would follow: also beside a backslash, or before a semicolon.
function paths.climbs(path)
  return (path .. "/"):find("[/\\]%.%.[/\\;]") ~= nil
end

-- The path as sent, less the dot segments that `normalise` resolves. Doubled and escaped slashes elsewhere stay.
function paths.without_dot_segments(raw)
  local kept, follows_dots = {}, false
  -- No path has a line break, so one can mark where each separator begins.
  for piece in raw:gsub("/", "\n/"):gsub("%%2[Ff]", "\n%0"):gmatch("[^\n]+") do
    local segment = piece:sub(piece:sub(1, 1) == "/" and 2 or 4)
    local dots = segment:gsub("%%2[Ee]", ".")
    if dots == ".." then
      repeat local last = table.remove(kept) until not last or last.segment ~= ""
    elseif dots ~= "." then
      kept[#kept + 1] = { segment = segment, text = follows_dots and "/" .. segment or piece }
    end
    follows_dots = dots == "." or dots == ".."
  end
  for position, one in ipairs(kept) do kept[position] = one.text end
  return table.concat(kept) .. (follows_dots and "/" or "")
end

return paths
