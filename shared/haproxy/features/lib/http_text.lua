-- Takes headers, cookies and queries apart. Each pattern takes linear time, since a client writes the text, and HAProxy
-- ends itself if one search lasts for seconds.
local hawser = require("hawser")

local http_text = {}

-- The request's headers as the client sent them: lower-case names to lists of values.
function http_text.sent_headers(txn)
  local state = hawser.state(txn)
  if not state.sent_headers then
    local headers = {}
    for name, value in (txn:get_var("txn.sent_headers") or ""):gmatch("([^:\r\n]+): ?([^\r\n]*)") do
      headers[name] = headers[name] or {}
      table.insert(headers[name], value)
    end
    state.sent_headers = headers
  end
  return state.sent_headers
end

function http_text.trim(text)
  local first = text:find("%S")
  return first and text:match("^.*%S", first) or ""
end

-- Iterates over each `name=value` between the separators.
function http_text.pairs_in(list, separators)
  local next_pair = list:gmatch("[^" .. separators .. "]+")
  return function()
    for pair in next_pair do
      local at = pair:find("=", 1, true)
      if at then return http_text.trim(pair:sub(1, at - 1)), pair:sub(at + 1) end
    end
  end
end

-- The values in a header's lines. A comma between quotes separates none.
function http_text.values_in(lines)
  local values = {}
  for _, line in ipairs(lines) do
    local start, is_quoted, escaped = 1, false, 0
    for at, mark in line:gmatch('()([,"\\])') do
      if at ~= escaped and mark == '"' then
        is_quoted = not is_quoted
      elseif at ~= escaped and mark == "\\" and is_quoted then
        escaped = at + 1
      elseif mark == "," and not is_quoted then
        values[#values + 1], start = http_text.trim(line:sub(start, at - 1)), at + 1
      end
    end
    values[#values + 1] = http_text.trim(line:sub(start))
  end
  return values
end

return http_text
