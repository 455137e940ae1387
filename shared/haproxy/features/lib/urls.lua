-- Rewrites and redirects.
local hawser = require("hawser")
local routes = require("routes")
local text = require("text")

local urls = {}

local DEFAULT_PORTS = { http = 80, https = 443 }

local function escape_argument(value)
  return hawser.escape(value, "[%z\1-\32\127-\255%%#&+;?]")
end

-- `style` is the route's `redirectStyle`, which says how a path is written.
function urls.redirect(txn, status, location, style)
  if location:sub(1, 1) == "/" and style and style.isAbsolute then
    local scheme, authority, port = txn:get_var("txn.scheme"), text.read(txn, "hostHeader"), txn.f:dst_port()
    if style.namesPort then
      authority = txn:get_var("txn.host") .. (port == DEFAULT_PORTS[scheme] and "" or ":" .. port)
    end
    location = scheme .. "://" .. authority .. location
  end
  hawser.respond(txn, status, { location = hawser.escape(location, "[%z\1-\32\127-\255]") })
end

-- A location from text. What the client sent must not turn a path into //other.host.
function urls.location(txn, parts)
  local location = text.expand(txn, parts, hawser.escape_path)
  if type(parts[1]) == "string" and parts[1]:sub(1, 2) == "//" then return location end
  return (location:gsub("^/[/\\]+", "/"))
end

local function is_written_to_climb(target)
  for _, part in ipairs(target) do
    if type(part) == "string" and part:find("..", 1, true) then return true end
  end
end

-- Carries out a `Rewrite` of shared/routing/program.ts. Returns whether it matched, and the location if it redirects.
function urls.rewrite(txn, rewrite)
  local state = hawser.state(txn)
  if rewrite.pattern then
    local captures = hawser.match(rewrite.pattern, text.read(txn, "path"))
    if not captures then return false end
    state.captures = captures
  end
  local added = rewrite.query and text.expand(txn, rewrite.query, escape_argument) or ""
  local kept = rewrite.dropsQuery and "" or text.read(txn, "query")
  local query = added .. (added ~= "" and kept ~= "" and "&" or "") .. kept
  local suffix = query ~= "" and "?" .. query or ""
  if rewrite.redirect then return true, urls.location(txn, rewrite.target) .. suffix end

  -- A header's or an argument's value in the target may hold anything.
  local path = hawser.escape(text.expand(txn, rewrite.target, hawser.escape_path), "[%z\1-\32\127-\255?#]")
  if path:sub(1, 1) ~= "/" then path = "/" .. path end
  state.path = hawser.unescape(path)
  -- With `/pub(.*)` rewritten to `/public/$1`, a request for `/pub../admin` would leave the folder.
  if routes.climbs(state.path) and not is_written_to_climb(rewrite.target) then hawser.respond(txn, 400) end
  txn.http:req_set_path(path)
  if rewrite.query or rewrite.dropsQuery then urls.set_query(txn, query) end
  return true
end

function urls.set_query(txn, query)
  hawser.state(txn).query = query
  txn.http:req_set_query(hawser.escape(query, "[%z\1-\32\127-\255#]"))
end

return urls
